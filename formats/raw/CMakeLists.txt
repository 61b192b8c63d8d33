weir_module(SOURCES raw_format.cc PROTO raw)
