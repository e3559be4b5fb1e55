set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Programs find their libraries by their own position: in the build folder, in a bundle, and once installed.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_BUILD_RPATH $ORIGIN/../lib)

option(INGOT_UNITY "Compile each part as one unit: a faster first build, but slower rebuilds" OFF)
set(CMAKE_UNITY_BUILD ${INGOT_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Most of the code runs once per build, where -O1 compiles much sooner and loses little. Hot loops ask for more.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

option(INGOT_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
                    $<$<BOOL:${INGOT_WERROR}>:-Werror>)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=mold)
endif()
