# The page lays graphs out with dagre. Its Debian package would install Node and some 250 others, so it is only unpacked.
set(dagre_package node-dagre-layout)
set(unpacked ${CMAKE_CURRENT_BINARY_DIR}/${dagre_package})
macro(find_dagre)
  find_file(INGOT_DAGRE dagre.min.js PATHS /usr ${unpacked}/usr PATH_SUFFIXES share/nodejs/dagre/dist NO_DEFAULT_PATH
            NO_CMAKE_FIND_ROOT_PATH DOC "dagre's bundle for browsers, or empty to do without")
endmacro()
find_dagre()
if(INGOT_DAGRE MATCHES NOTFOUND$)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack-package ${dagre_package} ${unpacked} TIMEOUT 120
                  OUTPUT_QUIET ERROR_QUIET)
  find_dagre()
endif()
if(NOT INGOT_DAGRE)
  message(STATUS "No dagre: HTML reports will stack layers in order. INGOT_DAGRE can name a dagre.min.js.")
endif()

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/AssemblePage.cmake)
add_custom_command(
  OUTPUT page_template.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page -DDAGRE_FILE=${INGOT_DAGRE}
          -DOUTPUT=page_template.cpp -P ${script}
  DEPENDS ${script} ${page_files}
  VERBATIM)

add_library(ingot_report STATIC report_page.cpp page_template.cpp)
target_link_libraries(ingot_report PUBLIC ingot_text)
