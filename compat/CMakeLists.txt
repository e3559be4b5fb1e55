# What ingotexec and TensorRT's C++ and Python APIs have in common.
file(GLOB sources CONFIGURE_DEPENDS shared/*.cpp)
add_library(ingot_compat STATIC ${sources})
target_include_directories(ingot_compat PUBLIC . include)
target_link_libraries(ingot_compat PUBLIC ingot_text)
set_source_files_properties(shared/layer_information.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ingot_nvinfer SHARED ${sources})
add_library(Ingot::nvinfer ALIAS ingot_nvinfer)
target_include_directories(ingot_nvinfer PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ingot_nvinfer PRIVATE ingot_compat Ingot::ingot)
target_link_options(ingot_nvinfer PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ingot_nvinfer PROPERTIES EXPORT_NAME nvinfer)
