add_subdirectory(common)
add_subdirectory(report)
add_subdirectory(ingot)
add_subdirectory(ingotexec)
