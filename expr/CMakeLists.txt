weir_library(weir_expr
  SOURCES
    big_number.cc
    determinism.cc
    evaluator.cc
    function.cc
    functions/cast_functions.cc
    functions/collection_functions.cc
    functions/encoding_functions.cc
    functions/json_document.cc
    functions/json_functions.cc
    functions/logic_functions.cc
    functions/math_functions.cc
    functions/planner_functions.cc
    functions/regex.cc
    functions/regex_functions.cc
    functions/string_functions.cc
    functions/time_functions.cc
    functions/time_text_functions.cc
    kernel.cc
    numbers.cc
    row_errors.cc
    spread.cc
    type_rules.cc
  PUBLIC weir_common
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2 simdjson::simdjson)

weir_library(weir_aggregates
  SOURCES
    aggregates/aggregate_function.cc
    aggregates/aggregate_input.cc
    aggregates/distinct_sketch.cc
    aggregates/fixed_width_aggregate.cc
    aggregates/slicing.cc
    aggregates/sum.cc
    aggregates/value_aggregate.cc
  PUBLIC weir_common weir_expr)

weir_test(aggregates_test SOURCES aggregates/aggregates_test.cc LIBRARIES weir_aggregates)

weir_test(expr_test SOURCES evaluator_test.cc LIBRARIES weir_expr)
