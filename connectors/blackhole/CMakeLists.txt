weir_module(
  SOURCES blackhole.cc
  PROTO blackhole)
