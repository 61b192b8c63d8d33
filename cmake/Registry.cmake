# Connectors and formats are modules: each is a folder, which one line in a list brings into the build.

# weir_module(SOURCES file... [PROTO name] [SEAMS file...] [TESTS file...] [LIBRARIES library...])
#
# The whole CMakeLists.txt of such a folder. NAME.proto holds the module's own messages.
macro(weir_module)
  cmake_parse_arguments(arg "" "" "SOURCES;PROTO;SEAMS;TESTS;LIBRARIES" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  foreach(part SOURCES PROTO SEAMS TESTS)
    list(TRANSFORM arg_${part} PREPEND ${folder}/)
  endforeach()
  foreach(part SOURCES PROTO SEAMS TESTS LIBRARIES)
    set(module_${part} ${module_${part}} ${arg_${part}} PARENT_SCOPE)
  endforeach()
endmacro()

# weir_registry(KIND FOLDER...)
#
# Collects the folders' files in module_SOURCES, module_SEAMS, module_TESTS and module_LIBRARIES, and
# generates AllKINDs(), which calls each folder's RegisterFolder().
macro(weir_registry kind)
  string(TOLOWER ${kind} lower)
  foreach(folder ${ARGN})
    add_subdirectory(${folder})
    string(SUBSTRING ${folder} 0 1 first)
    string(SUBSTRING ${folder} 1 -1 rest)
    string(TOUPPER ${first} first)
    string(APPEND declarations "void Register${first}${rest}(${kind}List&);\n")
    string(APPEND calls "    Register${first}${rest}(*list);\n")
  endforeach()
  file(CONFIGURE OUTPUT registry.cc @ONLY CONTENT "#include \"${lower}s/${lower}.h\"
namespace weir::${lower}s {
${declarations}const ${kind}List& All${kind}s() {
  static const ${kind}List* const all = [] {
    auto* list = new ${kind}List();
${calls}    return list;
  }();
  return *all;
}
}
")
  list(APPEND module_SOURCES ${CMAKE_CURRENT_BINARY_DIR}/registry.cc)
  foreach(name ${module_PROTO})
    weir_generate(messages ${name} pb)
  endforeach()
  list(APPEND module_SOURCES ${messages})
  add_custom_target(weir_${lower}_messages DEPENDS ${messages}) # For scripts/lint.
endmacro()
