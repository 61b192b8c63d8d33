weir_module(
  SOURCES printer.cc stdout_connector.cc stdout_sink.cc
  PROTO stdout)
