weir_library(weir_state
  SOURCES
    memory_budget.cc
    snapshot/local_recovery_cache.cc
    sorted_map.cc
    state_store.cc
    state_table.cc
    store/change_set.cc
    store/database.cc
    store/hashed_run.cc
    store/mirror.cc
    store/work_folder.cc
    timer_bucket.cc
    timer_queue.cc
  PUBLIC weir_common absl::btree absl::inlined_vector
  PRIVATE RocksDB::rocksdb-shared)

weir_test(state_test
  SOURCES state_table_test.cc state_test.cc store/mirror_test.cc
  LIBRARIES weir_state
  PROPERTIES ${WEIR_SCRATCH_IN_MEMORY})
