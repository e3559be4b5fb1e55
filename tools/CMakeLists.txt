add_subdirectory(common)
add_subdirectory(ingot)
add_subdirectory(ingotexec)
