# Joins the files of FOLDER into one page, and writes it to OUTPUT as the functions of page_template.h.
cmake_minimum_required(VERSION 3.25)

# A page that is a single file cannot import, so each module follows those that it needs, in one scope.
function(append_module name)
  get_property(done GLOBAL PROPERTY modules)
  if(name IN_LIST done)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY modules ${name})
  file(READ ${FOLDER}/${name} text)
  string(REGEX MATCHALL "[a-z_]+\\.js'" imports "${text}")
  foreach(import ${imports})
    string(REPLACE "'" "" import ${import})
    append_module(${import})
  endforeach()
  string(REGEX REPLACE "import {[^}]*} from '[^']*';\n" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "\n${text}")
  set_property(GLOBAL APPEND_STRING PROPERTY script "${text}")
endfunction()

append_module(main.js)
get_property(SCRIPT GLOBAL PROPERTY script)
file(READ ${FOLDER}/page.css STYLE)
if(DAGRE_FILE)
  file(READ ${DAGRE_FILE} DAGRE)
  # Its licence asks that the notice goes with each copy.
  set(notice "dagre and graphlib, by Chris Pettitt, with parts of lodash, by the OpenJS Foundation: MIT licence.")
  cmake_path(GET DAGRE_FILE PARENT_PATH folder)
  set(terms ${folder}/../../../doc/node-dagre-layout/copyright)
  if(EXISTS ${terms})
    file(READ ${terms} text)
    string(REGEX REPLACE "^.*\n(Files: \\*\n)" "\\1" text "${text}")
    string(APPEND notice "\n${text}")
  endif()
  set(DAGRE "/* ${notice} */\n${DAGRE}")
endif()

file(READ ${FOLDER}/page.html page)
set(DATA [[)page"; }
std::string_view page_after_data() { return R"page(]])
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#include \"report/page_template.h\"

namespace ingot::tools {
std::string_view page_before_data() { return R\"page(${page})page\"; }
}
")
