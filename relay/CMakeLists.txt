# What a relay does with its peers' messages. It has no socket and no thread, so it can be fuzzed.
add_library(evring_relay_logic STATIC exports.cpp messages.cpp mirrors.cpp)
target_include_directories(evring_relay_logic PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(evring_relay_logic PUBLIC evring_shm evring_proto_relay)

add_library(evring_relay STATIC address.cpp credentials.cpp discovery.cpp follower.cpp grpc_settings.cpp
                                job_pipe.cpp link.cpp node.cpp relay.cpp run.cpp)
target_link_libraries(evring_relay PUBLIC evring_relay_logic PRIVATE evring evring_proto PkgConfig::libcrypto)
