add_executable(ingot_fuzz targets.cpp seeded_driver.cpp)
target_include_directories(ingot_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_fuzz PRIVATE ingot_tools)
