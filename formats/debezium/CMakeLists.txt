weir_module(SOURCES debezium.cc debezium_format.cc)
