file(GLOB assets CONFIGURE_DEPENDS dashboard/*.css dashboard/*.html dashboard/*.js dashboard/*.svg)
add_custom_command(
  OUTPUT dashboard_assets.cc
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=dashboard_assets.cc "-DFILES=${assets}"
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)

weir_library(weir_jobmanager
  SOURCES
    base/event_loop.cc
    base/summaries.cc
    checkpoint/checkpoint_coordinator.cc
    checkpoint/savepoint_taker.cc
    compatibility/changelog_edits.cc
    compatibility/renumbering.cc
    compatibility/signature_text.cc
    compatibility/source_edits.cc
    compatibility/state_match.cc
    dispatcher/dispatcher.cc
    dispatcher/jobmanager.cc
    ha/election.cc
    ha/leadership.cc
    ha/takeover.cc
    job/admission.cc
    job/job.cc
    job/job_finalizer.cc
    job/job_status.cc
    job/job_updater.cc
    job/recovery_log.cc
    job/restart_policy.cc
    job/scaler.cc
    scheduler/execution.cc
    scheduler/slot_pool.cc
    server.cc
    status/activity_log.cc
    status/diagnosis.cc
    status/task_status.cc
    store/commit_on_recovery.cc
    store/job_store.cc
    store/journal.cc
    store/savepoint.cc
    store/sealed_file.cc
    store/stored_job.cc
    validation/operator_validation.cc
    validation/validation.cc
    web/api.cc
    web/flink_api.cc
    web/flink_checkpoints.cc
    web/job_views.cc
    web/metrics.cc
    web/site.cc
    ${CMAKE_CURRENT_BINARY_DIR}/dashboard_assets.cc
  SEAMS ha/etcd.cc
  PUBLIC weir_common
  PRIVATE weir_aggregates weir_connectors weir_http_server weir_rpc)
# No row passes through here, so build time matters more than speed.
target_compile_options(weir_jobmanager PRIVATE -O1)

weir_test(jobmanager_test
  SOURCES
    dispatcher/dispatcher_test.cc
    ha/election_test.cc
    job/job_change_test.cc
    job/restart_policy_test.cc
    status/diagnosis_test.cc
    store/job_store_test.cc
    testing/test_world.cc
  LIBRARIES weir_jobmanager)
