# Linked statically, so that a bundle does not depend on the host's versions.
find_library(MINIZIP_ARCHIVE NAMES libminizip.a minizip REQUIRED)
find_library(JPEG_ARCHIVE NAMES libjpeg.a jpeg REQUIRED)
find_library(PNG_ARCHIVE NAMES libpng.a png REQUIRED)
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED)

# What the Python module needs too.
set(text_sources fmt.cpp report_json.cpp text.cpp)
add_library(ingot_text STATIC ${text_sources})
target_include_directories(ingot_text PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(ingot_text PUBLIC Ingot::ingot)
set_source_files_properties(report_json.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${text_sources})
add_library(ingot_tools STATIC ${sources})
target_link_libraries(ingot_tools PUBLIC ingot_text
                                  PRIVATE ${MINIZIP_ARCHIVE} ${JPEG_ARCHIVE} ${PNG_ARCHIVE} ${ZLIB_ARCHIVE})
