weir_library(weir_taskmanager
  SOURCES
    deployment.cc
    exchange/channel_watermarks.cc
    exchange/frame_queue.cc
    exchange/input_gate.cc
    exchange/link.cc
    exchange/router.cc
    jobmanager_client.cc
    monitoring.cc
    task/checkpoint_writer.cc
    task/operator_chain.cc
    task/task.cc
    taskmanager.cc
  SEAMS exchange/grpc_exchange.cc
  PUBLIC weir_operators
  PRIVATE weir_http_server weir_rpc)

weir_test(taskmanager_test
  SOURCES exchange/frame_queue_test.cc exchange/input_gate_test.cc exchange/link_test.cc
  LIBRARIES weir_taskmanager)
