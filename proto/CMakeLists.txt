# Messages and gRPC services are separate libraries, so that most code never sees gRPC.

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

foreach(name checkpoint client connector control exchange expression format graph http job plugin
             report schema state_signature table_format)
  weir_generate(messages ${name} pb)
endforeach()
add_library(weir_proto STATIC ${messages})
target_include_directories(weir_proto SYSTEM PUBLIC ${generated})
target_link_libraries(weir_proto PUBLIC protobuf::libprotobuf)

foreach(name client_service control_service exchange_service leader_service)
  weir_generate(services ${name} pb)
  weir_generate(services ${name} grpc.pb)
endforeach()
add_library(weir_services STATIC ${services})
list(FILTER services INCLUDE REGEX "grpc.pb.cc$")
set_source_files_properties(${services} PROPERTIES UNITY_GROUP stubs)
set_target_properties(weir_services PROPERTIES UNITY_BUILD ${WEIR_UNITY} UNITY_BUILD_MODE GROUP)
target_link_libraries(weir_services PUBLIC weir_proto gRPC::grpc++)
target_compile_options(weir_services PRIVATE -O1)
