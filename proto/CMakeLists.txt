# Generated code: C++ with gRPC stubs for the daemon and the CLI, plain C for the library.

# Runs protoc on `root/stem.proto` and appends the files with the given endings to `sources`.
function(evring_protoc sources root stem)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "ENDINGS;FLAGS")
  list(TRANSFORM arg_ENDINGS PREPEND ${CMAKE_CURRENT_BINARY_DIR}/${stem} OUTPUT_VARIABLE outputs)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc -I${root} ${arg_FLAGS} ${root}/${stem}.proto
    DEPENDS ${root}/${stem}.proto
    VERBATIM)
  set(${sources} ${${sources}} ${outputs} PARENT_SCOPE)
endfunction()

function(evring_generated_library name)
  add_library(${name} ${ARGN})
  target_include_directories(${name} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF) # Their static names clash.
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(messages ENDINGS .pb.cc .pb.h FLAGS --cpp_out=.)
set(stubs ENDINGS .grpc.pb.cc .grpc.pb.h FLAGS --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)

evring_protoc(cpp_sources ${here} evring/v1/event_service ${messages})
evring_protoc(cpp_sources ${here} evring/v1/event_service ${stubs})
evring_protoc(cpp_sources ${here} evring/v1/reports ${messages})
evring_protoc(cpp_sources ${here} evring/v1/trace_service ${messages})
evring_protoc(cpp_sources ${here} evring/v1/trace_service ${stubs})
evring_protoc(cpp_sources ${here} evring/internal/v1/trace_file ${messages})
evring_protoc(cpp_sources ${here} evring/internal/v1/client_service ${messages})
evring_protoc(cpp_sources ${here} evring/internal/v1/client_service ${stubs})
evring_protoc(cpp_sources ${here} evring/internal/v1/relay ${stubs})
evring_protoc(relay_sources ${here} evring/internal/v1/relay ${messages})
evring_generated_library(evring_proto_relay STATIC ${relay_sources})
target_link_libraries(evring_proto_relay PUBLIC protobuf::libprotobuf)
evring_generated_library(evring_proto STATIC ${cpp_sources})
target_link_libraries(evring_proto PUBLIC evring_proto_relay gRPC::grpc++ protobuf::libprotobuf)

# gRPC serves health by itself, but reflection can describe it only with this linked in.
evring_protoc(health_sources ${here} grpc/health/v1/health ${messages})
evring_generated_library(evring_proto_health OBJECT ${health_sources})
target_link_libraries(evring_proto_health PUBLIC protobuf::libprotobuf)

evring_protoc(c_sources ${here} evring/internal/v1/client_service ENDINGS .pb-c.c .pb-c.h
              FLAGS --c_out=. --plugin=${EVRING_PROTOC_GEN_C})
evring_generated_library(evring_proto_c STATIC ${c_sources})
target_link_libraries(evring_proto_c PUBLIC PkgConfig::protobuf_c)

install(FILES evring/v1/event_service.proto evring/v1/trace_service.proto evring/v1/reports.proto
        DESTINATION ${CMAKE_INSTALL_DATADIR}/evring/proto/evring/v1)
