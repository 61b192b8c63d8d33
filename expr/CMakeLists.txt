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
    written_time.cc
  PUBLIC weir_common
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2 simdjson::simdjson)

weir_library(weir_aggregates
  SOURCES
    aggregates/aggregate_input.cc
    aggregates/fixed_point.cc
    aggregates/fixed_width_aggregate.cc
    aggregates/sum.cc
  PUBLIC weir_common weir_expr)

weir_test(expr_test SOURCES evaluator_test.cc LIBRARIES weir_expr)
