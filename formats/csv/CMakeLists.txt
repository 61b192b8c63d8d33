weir_module(SOURCES csv.cc csv_format.cc)
