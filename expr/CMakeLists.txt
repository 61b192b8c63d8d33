weir_library(weir_aggregates
  SOURCES
    aggregates/aggregate_input.cc
    aggregates/fixed_point.cc
    aggregates/fixed_width_aggregate.cc
    aggregates/sum.cc
  PUBLIC weir_common weir_expr)
