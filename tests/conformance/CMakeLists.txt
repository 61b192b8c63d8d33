add_executable(stepper EXCLUDE_FROM_ALL stepper.cc)
target_compile_options(stepper PRIVATE ${WEIR_WARNINGS} -O0)
target_link_libraries(stepper PRIVATE weir_planner weir_operators_testing)
add_dependencies(tests stepper)

file(GLOB cases CONFIGURE_DEPENDS windows/*.txtar sql/*/*.txtar right-values/*.txtar)
set(parallel_cases)
foreach(case ${cases})
  file(STRINGS ${case} serial REGEX "Parallelism 1 only\\.")
  if(NOT serial)
    list(APPEND parallel_cases ${case})
  endif()
endforeach()
list(FILTER parallel_cases EXCLUDE REGEX "/(chained-windows-refiring|random-chained-windows)[^/]*$")

# conformance_test(NAME BINARY ARGUMENT...)
function(conformance_test name binary)
  add_test(NAME conformance.${name}
           COMMAND ${WEIR_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check -v
                   --weir $<TARGET_FILE:${binary}> ${ARGN})
  set_tests_properties(conformance.${name} PROPERTIES TIMEOUT 900 ${WEIR_SCRATCH_IN_MEMORY})
endfunction()

conformance_test(default weir ${cases})
conformance_test(batches_of_1 weir ${cases} -- --batch-size 1)
conformance_test(batches_of_7 weir ${cases} -- --batch-size 7)
conformance_test(parallelism_3 weir ${parallel_cases} -- -p 3)
conformance_test(restore_after_every_row stepper ${cases})
