set(fuzzers arena descriptor handle relay reply request)
list(TRANSFORM fuzzers APPEND _fuzzer.cpp OUTPUT_VARIABLE sources)

if(NOT EVRING_FUZZ)
  # Never built. It tells clang-tidy how to parse these files.
  add_library(evring_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources} fuzzer.cpp rig.cpp)
  target_link_libraries(evring_fuzz_sources PRIVATE evring_relay_logic evring_proto evring_proto_c)
  set_target_properties(evring_fuzz_sources PROPERTIES UNITY_BUILD OFF)
  return()
endif()

add_library(evring_fuzzer OBJECT fuzzer.cpp)
target_link_libraries(evring_fuzzer PUBLIC evring_shm)
target_link_options(evring_fuzzer INTERFACE -fsanitize=fuzzer)

add_library(evring_fuzz_rig STATIC rig.cpp)
target_link_libraries(evring_fuzz_rig PUBLIC evring_daemon)

# The messages and the code that reads them, without gRPC's stubs and server, which are slow to build.
foreach(stem evring/v1/event_service evring/internal/v1/client_service)
  evring_protoc(generated ${PROJECT_SOURCE_DIR}/proto ${stem} ENDINGS .pb.cc .pb.h FLAGS --cpp_out=.)
endforeach()
evring_generated_library(
  evring_fuzz_messages STATIC ${generated} ${PROJECT_SOURCE_DIR}/daemon/server/messages.cpp
  ${PROJECT_SOURCE_DIR}/daemon/server/descriptor_service.cpp
  ${PROJECT_SOURCE_DIR}/daemon/os/interruptible_close.cpp)
target_compile_options(evring_fuzz_messages PRIVATE -O0)
target_link_libraries(evring_fuzz_messages PUBLIC evring_fuzz_rig protobuf::libprotobuf)

set(arena_libraries evring_fuzz_rig)
set(descriptor_libraries evring_fuzz_messages)
set(relay_libraries evring_relay_logic)
set(reply_libraries evring_grpc_client evring_proto_c)
set(request_libraries evring_fuzz_messages)

add_custom_target(evring_fuzzers)
foreach(name IN LISTS fuzzers)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE evring_fuzzer ${${name}_libraries})
  add_dependencies(evring_fuzzers ${name}_fuzzer)
  # The corpus grows from run to run. For a long one: bin/NAME_fuzzer CORPUS
  add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer -seed=1 -max_total_time=5 -timeout=30 corpus/${name})
  set_tests_properties(Fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 180)
endforeach()
