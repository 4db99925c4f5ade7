add_library(evring_test_support STATIC channel.cpp child.cpp daemon.cpp files.cpp process.cpp)
target_include_directories(evring_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(evring_test_support PUBLIC GTest::gtest Threads::Threads)

add_library(evring_test_rpc STATIC rpc.cpp)
target_link_libraries(evring_test_rpc PUBLIC evring_test_support evring_grpc_client evring_proto)

add_library(evring_test_raw_client STATIC raw_client.cpp)
target_link_libraries(evring_test_raw_client PUBLIC evring_test_rpc evring_shm)

if(TARGET evring_cuda_headers)
  add_library(evring_test_cuda STATIC cuda_context.cpp cuda_driver.cpp)
  target_link_libraries(evring_test_cuda PUBLIC evring_test_support evring::evring
                                                evring_cuda_headers ${CMAKE_DL_LIBS})
endif()

if(TARGET evring_hip_headers)
  add_library(evring_test_hip STATIC hip_runtime.cpp hip_stream.cpp)
  target_link_libraries(evring_test_hip PUBLIC evring_test_support evring::evring
                                               evring_hip_headers ${CMAKE_DL_LIBS})
endif()

evring_add_test(support_test SOURCES support_test.cpp)
