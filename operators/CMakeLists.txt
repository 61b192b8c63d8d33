weir_library(weir_operators
  SOURCES
    aggregate/distinct_filter.cc
    aggregate/group_aggregate.cc
    aggregate/over.cc
    aggregate/pre_aggregate.cc
    aggregate/running_aggregates.cc
    aggregate/value_storage.cc
    calc/calc_operator.cc
    calc/unnest.cc
    changelog/materialize.cc
    changelog/normalize.cc
    core/failed_rows.cc
    core/keyed_operator.cc
    core/operator.cc
    core/row_operator.cc
    core/watermark_merger.cc
    factory.cc
    inspect.cc
    join/join_operator.cc
    join/regular_join.cc
    join/temporal_join.cc
    join/timed_joins.cc
    plugin/aggregate.cc
    plugin/crash_watch.cc
    plugin/expiring_map.cc
    plugin/host.cc
    plugin/instance.cc
    plugin/job_plugins.cc
    plugin/library.cc
    plugin/process_operator.cc
    plugin/scalar.cc
    plugin/values.cc
    rank/deduplicate.cc
    rank/rank.cc
    sink/commit_lag.cc
    sink/output_sampler.cc
    sink/sink_operator.cc
    source/source_operator.cc
    source/split_set.cc
    source/watermark_aligner.cc
    window/general/assigner.cc
    window/general/evictor.cc
    window/general/general_operator.cc
    window/general/plugin_parts.cc
    window/general/session_migration.cc
    window/general/trigger.cc
    window/general/window_aggregates.cc
    window/general/window_function.cc
    window/general/window_state.cc
    window/sliced/cells.cc
    window/sliced/pane.cc
    window/sliced/rollup.cc
    window/sliced/rollup_set.cc
    window/sliced/slice_store.cc
    window/sliced/sliced_operator.cc
    window/window_operator.cc
  PUBLIC weir_aggregates weir_connectors weir_expr weir_state absl::flat_hash_set
  PRIVATE simdjson::simdjson ${CMAKE_DL_LIBS})

weir_test_library(weir_operators_testing
  SOURCES testing/operator_harness.cc testing/test_job.cc
  LIBRARIES weir_operators weir_testing)

weir_test(operators_test
  SOURCES
    aggregate/aggregate_test.cc
    calc/unnest_test.cc
    model_test.cc
    rank/rank_test.cc
    retraction_test.cc
    source/source_operator_test.cc
    state_limits_test.cc
  LIBRARIES weir_operators_testing
  PROPERTIES ${WEIR_SCRATCH_IN_MEMORY})
