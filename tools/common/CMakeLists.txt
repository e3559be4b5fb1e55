# Linked statically, so that a bundle does not depend on the host's versions.
find_library(MINIZIP_ARCHIVE NAMES libminizip.a minizip REQUIRED)
find_library(JPEG_ARCHIVE NAMES libjpeg.a jpeg REQUIRED)
find_library(PNG_ARCHIVE NAMES libpng.a png REQUIRED)
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_tools STATIC ${sources})
target_include_directories(ingot_tools PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(ingot_tools PUBLIC Ingot::ingot
                                  PRIVATE ${MINIZIP_ARCHIVE} ${JPEG_ARCHIVE} ${PNG_ARCHIVE} ${ZLIB_ARCHIVE})
