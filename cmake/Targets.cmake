# How a folder declares its library and its tests.

if(WEIR_TESTS)
  enable_testing()
  include(GoogleTest)
  add_custom_target(tests)
  # A test property for those that take thousands of checkpoints, and would mostly wait for fsync.
  if(IS_DIRECTORY /dev/shm)
    set(WEIR_SCRATCH_IN_MEMORY ENVIRONMENT TMPDIR=/dev/shm)
  endif()
endif()

# Compiles a target's files together, up to twenty at a time. Most of what a file costs to compile or
# lint is its headers, so this halves a build. The price: two files of a target cannot have the same name
# for different things, even in unnamed namespaces. Each connector and format is compiled apart.
# CMake's own unity builds include by absolute path, so that no two checkouts would share a cache.
function(weir_compile_together target)
  if(NOT WEIR_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    if(IS_ABSOLUTE ${source}) # It is generated.
      list(APPEND alone ${source})
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      set(folder "")
    endif()
    list(APPEND seen_${folder} ${source})
    list(LENGTH seen_${folder} count)
    math(EXPR part "(${count} + 19) / 20")
    set(unit ${target}.${folder}${part}.cc)
    list(APPEND units ${unit})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    string(APPEND text_${unit} "#include \"${path}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit ${units})
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_${unit}}" @ONLY)
  endforeach()
  list(TRANSFORM units PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
  set_property(TARGET ${target} PROPERTY SOURCES ${units} ${alone})
endfunction()

# weir_library(NAME SOURCES file... [SEAMS file...] [PUBLIC library...] [PRIVATE library...])
#
# A seam is a file that talks to another machine. It is compiled alone, so that a program which defines
# its functions anew, as the simulation does, is linked without it.
function(weir_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;SEAMS;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  weir_compile_together(${name})
  target_sources(${name} PRIVATE ${arg_SEAMS})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE ${WEIR_WARNINGS})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# weir_test_library(NAME SOURCES file... [LIBRARIES library...]): helpers that tests share.
function(weir_test_library name)
  if(NOT WEIR_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  weir_library(${name} SOURCES ${arg_SOURCES} PUBLIC ${arg_LIBRARIES} GTest::gmock)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

# weir_test(NAME SOURCES file... [LIBRARIES library...] [PROPERTIES ctest-property value...])
# Test code is not optimised: it compiles three times as fast, and the code under test still is.
function(weir_test name)
  if(NOT WEIR_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES;PROPERTIES" ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  weir_compile_together(${name})
  target_compile_options(${name} PRIVATE ${WEIR_WARNINGS} -O0)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} weir_testing GTest::gmock_main)
  add_dependencies(tests ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300 ${arg_PROPERTIES})
endfunction()

# Appends to `sources` the C++ generated from NAME.proto. KIND is `pb` or `grpc.pb`.
function(weir_generate sources name kind)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set(outputs ${generated}/${path}.${kind}.cc ${generated}/${path}.${kind}.h)
  if(kind STREQUAL "pb")
    set(flags --cpp_out=${generated})
    set_source_files_properties(${outputs} PROPERTIES COMPILE_OPTIONS "-O1;-w")
  else()
    set(flags --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} ${flags} ${path}.proto
    DEPENDS ${name}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(${sources} ${${sources}} ${outputs} PARENT_SCOPE)
endfunction()
