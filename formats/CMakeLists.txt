weir_registry(Format
  csv
  debezium
  json
  raw
)

weir_library(weir_formats
  SOURCES
    detect.cc
    encoder.cc
    event_time.cc
    format.cc
    framing.cc
    lenient_options.cc
    message_decoder.cc
    metadata.cc
    numbers.cc
    payload_decoder.cc
    record_decoder.cc
    row_builder.cc
    table_decoder.cc
    table_messages.cc
    table_values.cc
    unavailable_value.cc
    utf8.cc
    value_fit.cc
    value_parser.cc
    value_writer.cc
    ${module_SOURCES}
  PUBLIC weir_common weir_expr
  PRIVATE simdjson::simdjson ${module_LIBRARIES})

weir_test(formats_test SOURCES ${module_TESTS} LIBRARIES weir_formats)
