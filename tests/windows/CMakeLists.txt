weir_test(windows_test
  SOURCES model_test.cc window_harness.cc window_test.cc
  LIBRARIES weir_planner weir_operators_testing
  PROPERTIES ${WEIR_SCRATCH_IN_MEMORY})
