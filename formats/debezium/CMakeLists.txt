weir_module(SOURCES debezium_decoder.cc debezium_format.cc PROTO debezium)
