# The script behind ingot_embed_headers.
set(entries "")
foreach(path ${FILES})
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
string(REGEX MATCH "^(.*)::(.*)$" qualified ${FUNCTION})
file(WRITE ${OUTPUT} "#include \"targets/cuda/compiler.h\"

namespace ${CMAKE_MATCH_1} {

std::span<const ingot::cuda::KernelHeader> ${CMAKE_MATCH_2}() {
  static const ingot::cuda::KernelHeader kHeaders[] = {
${entries}  };
  return kHeaders;
}

}  // namespace ${CMAKE_MATCH_1}
")
