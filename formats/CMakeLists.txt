weir_library(weir_formats
  SOURCES
    csv/csv.cc
    debezium/debezium.cc
    detect.cc
    encoder.cc
    event_time.cc
    framing.cc
    json/connect_envelope.cc
    json/connect_schema.cc
    json/connect_values.cc
    json/json_fields.cc
    json/json_parser.cc
    json/json_shapes.cc
    json/json_walker.cc
    json/unread_fields.cc
    message_decoder.cc
    metadata.cc
    numbers.cc
    payload_decoder.cc
    raw/raw.cc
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
  PUBLIC weir_common weir_expr
  PRIVATE simdjson::simdjson)

weir_test(formats_test
  SOURCES
    json/json_shapes_test.cc
  LIBRARIES weir_formats)
