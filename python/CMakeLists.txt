find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ingot_python NB_SUPPRESS_WARNINGS NB_DOMAIN ingot NOMINSIZE ${sources})
target_link_libraries(ingot_python PRIVATE ingot_compat)

# BUILD/python holds the whole package, so that tests and bundles need no wheel.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
set_target_properties(ingot_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                                              INSTALL_RPATH $ORIGIN/lib)
add_custom_target(python_package ALL COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/ingot
                                             ${package})
add_dependencies(python_package ingot_python)

if(SKBUILD)
  install(TARGETS ingot_python LIBRARY DESTINATION .)
endif()
