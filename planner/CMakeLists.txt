weir_library(weir_planner
  SOURCES
    describe.cc
    describe_connectors.cc
    describe_plugins.cc
    describe_relational.cc
    diagnostics.cc
    failed_rows.cc
    job_file/aggregation.cc
    job_file/connectors.cc
    job_file/document.cc
    job_file/graph_builder.cc
    job_file/job.cc
    job_file/nodes.cc
    job_file/operators.cc
    job_file/plugins.cc
    job_file/setting.cc
    job_file/sql_operator.cc
    job_file/window.cc
    job_graph.cc
    paths.cc
    planner.cc
    plugin_catalog.cc
    relational/aggregation.cc
    relational/algebra.cc
    relational/expressions.cc
    relational/from_binder.cc
    relational/grouping.cc
    relational/joins.cc
    relational/lowering.cc
    relational/needs.cc
    relational/over_calls.cc
    relational/pre_aggregation.cc
    relational/query_binder.cc
    relational/ranking.cc
    relational/relation.cc
    relational/select_binder.cc
    relational/select_scope.cc
    relational/subqueries.cc
    script/catalog.cc
    script/datagen_table.cc
    script/filesystem_table.cc
    script/kafka_properties.cc
    script/kafka_table.cc
    script/options.cc
    script/script.cc
    script/settings.cc
    script/statement.cc
    script/table_connectors.cc
    script/table_definition.cc
    script/table_formats.cc
    sql/aggregates.cc
    sql/binder.cc
    sql/calls.cc
    sql/from_parser.cc
    sql/group_by_parser.cc
    sql/literals.cc
    sql/parser.cc
    sql/phrases.cc
    sql/plugin_calls.cc
    sql/query_parser.cc
    sql/special_forms.cc
    sql/spelling.cc
    sql/tokens.cc
    sql/type_parser.cc
    variables.cc
  PUBLIC weir_common
  PRIVATE weir_connectors weir_expr yaml-cpp re2::re2)

# The planner runs once for each job, so its time to compile matters more than its speed.
target_compile_options(weir_planner PRIVATE -Og)

weir_test(planner_test
  SOURCES planner_test.cc script/script_test.cc sql/expression_test.cc
  LIBRARIES weir_planner weir_expr)
if(WEIR_TESTS)
  target_compile_definitions(planner_test PRIVATE WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()

weir_test(table_connectors_test
  SOURCES script/table_connectors_test.cc
  LIBRARIES weir_planner weir_connectors)
