weir_module(SOURCES raw.cc raw_format.cc)
