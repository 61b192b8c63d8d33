weir_test(plugins_test
  SOURCES kit.cc operators_test.cc
  LIBRARIES weir_planner weir_operators_testing Weir::sdk
  PROPERTIES ${WEIR_SCRATCH_IN_MEMORY})

# The tests build these as a user would, against an install. This is for the linter, which needs to
# know how a file is compiled.
add_library(plugin_examples OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/custom-window/loads.cc
  ${PROJECT_SOURCE_DIR}/examples/fraud-rule/fraud_rule_test.cc
  ${PROJECT_SOURCE_DIR}/examples/fraud-rule/plugin.cc)
target_link_libraries(plugin_examples PRIVATE Weir::sdk)
