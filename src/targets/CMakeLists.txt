add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(dla)
add_subdirectory(reference)
