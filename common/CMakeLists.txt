weir_library(weir_common
  SOURCES
    base/check.cc
    base/json.cc
    base/log.cc
    base/random.cc
    base/secrets.cc
    base/status.cc
    base/text.cc
    base/worker.cc
    data/batch.cc
    data/batch_codec.cc
    data/column.cc
    data/key.cc
    data/key_table.cc
    data/packed_entries.cc
    data/sort_key.cc
    data/type.cc
    data/value_codec.cc
    data/value_text.cc
    graph/parallelism.cc
    graph/plugins.cc
    graph/redaction.cc
    graph/row_counts.cc
    graph/slicing.cc
    graph/topology.cc
    http/hedged_client.cc
    http/http_client.cc
    rpc/peer_user.cc
    rpc/security.cc
    storage/job_layout.cc
    storage/local_storage.cc
    storage/posix_file.cc
    storage/remote_storage.cc
    storage/s3_bucket.cc
    storage/s3_credentials.cc
    storage/s3_storage.cc
    storage/storage.cc
    storage/webhdfs_storage.cc
    storage/xml.cc
    time/clock.cc
    time/date_pattern.cc
    time/duration.cc
    time/timestamp.cc
    time/zone.cc
  SEAMS storage/s3_account.cc
  PUBLIC weir_proto absl::status absl::statusor absl::flat_hash_map absl::strings absl::time
         fmt::fmt PkgConfig::xxhash Threads::Threads
  PRIVATE CURL::libcurl OpenSSL::Crypto simdjson::simdjson spdlog::spdlog)

weir_library(weir_expr
  SOURCES
    expr/big_number.cc
    expr/cast_functions.cc
    expr/collection_functions.cc
    expr/determinism.cc
    expr/encoding_functions.cc
    expr/evaluator.cc
    expr/function.cc
    expr/json_document.cc
    expr/json_functions.cc
    expr/kernel.cc
    expr/logic_functions.cc
    expr/math_functions.cc
    expr/numbers.cc
    expr/planner_functions.cc
    expr/regex.cc
    expr/regex_functions.cc
    expr/row_errors.cc
    expr/spread.cc
    expr/string_functions.cc
    expr/time_functions.cc
    expr/time_text_functions.cc
    expr/type_rules.cc
    expr/written_time.cc
  PUBLIC weir_common
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2 simdjson::simdjson)

weir_library(weir_rpc
  SOURCES rpc/leader_search.cc rpc/tls.cc rpc/transport.cc
  PUBLIC weir_common weir_services
  PRIVATE OpenSSL::SSL)
target_compile_options(weir_rpc PRIVATE -O1)

weir_library(weir_http_server
  SOURCES
    http/guard.cc
    http/http_server.cc
    http/route.cc
    http/socket_deadlines.cc
    metrics/exposition.cc
  PUBLIC weir_common
  PRIVATE PkgConfig::microhttpd)
target_compile_definitions(weir_http_server PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
target_compile_options(weir_http_server PRIVATE -O1)

weir_test_library(weir_testing
  SOURCES testing/rows.cc testing/scratch_folder.cc
  LIBRARIES weir_common)

weir_test(common_test
  SOURCES
    base/json_test.cc
    base/text_test.cc
    data/batch_test.cc
    data/value_text_test.cc
    expr/evaluator_test.cc
    graph/redaction_test.cc
    graph/topology_test.cc
    rpc/peer_user_test.cc
    storage/storage_test.cc
    time/duration_test.cc
    time/timestamp_test.cc
  LIBRARIES weir_common weir_expr)
