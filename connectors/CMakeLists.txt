weir_library(weir_connectors
  SOURCES
    file/byte_stream.cc
    file/commit_intent.cc
    file/file_columns.cc
    file/file_finder.cc
    file/file_head.cc
    file/file_sink.cc
    file/file_source.cc
    file/file_split.cc
    file/listing.cc
    file/markers.cc
    file/open_files.cc
    file/partition_files.cc
    file/partition_path.cc
    file/sink_folder.cc
    file/skipped_files.cc
    file/text_cursor.cc
    file/watched_files.cc
    generator/datagen.cc
    generator/generator_source.cc
    kafka/admin.cc
    kafka/client.cc
    kafka/courier.cc
    kafka/kafka_sink.cc
    kafka/kafka_source.cc
    kafka/lanes.cc
    kafka/monitor.cc
    kafka/partition_reader.cc
    kafka/plan.cc
    kafka/demo_producer.cc
    kafka/progress_topic.cc
    kafka/properties.cc
    kafka/records.cc
    kafka/settings.cc
    kafka/topics.cc
    sink.cc
    source.cc
    split_selection.cc
    stdout/printer.cc
    stdout/stdout_sink.cc
  SEAMS kafka/sink_broker.cc
  PUBLIC weir_formats
  PRIVATE simdjson::simdjson ZLIB::ZLIB)
target_link_libraries(weir_connectors PRIVATE weir_rdkafka re2::re2)

add_library(weir_tsan_threads OBJECT EXCLUDE_FROM_ALL kafka/tsan_threads.cc)
if(WEIR_SANITIZE MATCHES thread)
  add_dependencies(weir_connectors weir_tsan_threads)
  target_link_libraries(weir_connectors INTERFACE $<TARGET_OBJECTS:weir_tsan_threads>)
endif()

weir_test(kafka_test
  SOURCES kafka/kafka_source_test.cc kafka/lanes_test.cc
  LIBRARIES weir_connectors weir_rdkafka)

weir_test(connectors_test
  SOURCES
    file/codec_test.cc
    file/file_source_test.cc
    file/format_test.cc
    generator/generator_source_test.cc
    sink_test.cc
    source_harness.cc
  LIBRARIES weir_connectors ZLIB::ZLIB)
