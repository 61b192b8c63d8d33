# ThreadSanitizer has nothing to say about one thread, and cannot follow it from stack to stack.
if(WEIR_SANITIZE MATCHES thread)
  return()
endif()

add_executable(simulation EXCLUDE_FROM_ALL
  broker.cc bucket.cc checker.cc cluster.cc exchange.cc leases.cc main.cc schedule.cc workload.cc)
weir_compile_together(simulation)
target_sources(simulation PRIVATE libc.cc network.cc scheduler.cc)
target_compile_options(simulation PRIVATE ${WEIR_WARNINGS} -O1)
target_link_libraries(simulation PRIVATE weir_jobmanager weir_taskmanager weir_planner weir_testing)
# Shared libraries have to find libc.cc's functions before the real ones.
set_target_properties(simulation PROPERTIES
  ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(tests simulation)
