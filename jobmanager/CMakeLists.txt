file(GLOB assets CONFIGURE_DEPENDS dashboard/*.css dashboard/*.html dashboard/*.js dashboard/*.svg)
add_custom_command(
  OUTPUT dashboard_assets.cc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=dashboard_assets.cc "-DFILES=${assets}"
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)

weir_library(weir_jobmanager
  SOURCES
    activity_log.cc
    admission.cc
    changelog_edits.cc
    checkpoint_coordinator.cc
    crash_count.cc
    diagnosis.cc
    dispatcher.cc
    election.cc
    event_loop.cc
    execution.cc
    job.cc
    job_status.cc
    job_store.cc
    job_updater.cc
    jobmanager.cc
    journal.cc
    leadership.cc
    recovery_log.cc
    renumbering.cc
    savepoint.cc
    savepoint_taker.cc
    scaler.cc
    sealed_file.cc
    server.cc
    settlement.cc
    slot_pool.cc
    source_edits.cc
    state_match.cc
    stored_job.cc
    summaries.cc
    takeover.cc
    task_status.cc
    operator_validation.cc
    validation.cc
    web/api.cc
    web/flink_api.cc
    web/flink_checkpoints.cc
    web/job_views.cc
    web/metrics.cc
    web/site.cc
    ${CMAKE_CURRENT_BINARY_DIR}/dashboard_assets.cc
  SEAMS etcd.cc
  PUBLIC weir_common
  PRIVATE weir_connectors weir_http_server weir_rpc simdjson::simdjson)
# No row passes through here, so build time matters more than speed.
target_compile_options(weir_jobmanager PRIVATE -O1)

weir_test(jobmanager_test
  SOURCES
    crash_count_test.cc
    diagnosis_test.cc
    dispatcher_test.cc
    election_test.cc
    job_change_test.cc
    job_store_test.cc
    test_world.cc
  LIBRARIES weir_jobmanager)
