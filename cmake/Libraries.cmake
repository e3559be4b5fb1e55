# ingot_library(TARGET NAME ALIAS part...): libNAME.so, from all of these parts and what they need of the others.
function(ingot_library target name alias)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  add_library(Ingot::${alias} ALIAS ${target})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_link_libraries(${target} PRIVATE ${ARGN})
  # Each library keeps to its own functions, so that one process may load both.
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                      LINKER:-Bsymbolic-functions)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${alias} LINKER_LANGUAGE CXX)
endfunction()

ingot_library(ingot_shared ingot ingot ingot_builder ingot_runtime ingot_base)
ingot_library(ingot_lean ingot_runtime runtime ingot_runtime ingot_base)
