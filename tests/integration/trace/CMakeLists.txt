evring_add_test(
  evring_trace_test
  SOURCES trace_test.cpp
  LIBRARIES evring evring_test_raw_client
  DEPENDS evringd evring_cli)

if(TARGET evring_cuda_headers)
  target_sources(evring_trace_test PRIVATE streams_test.cpp)
  target_link_libraries(evring_trace_test PRIVATE evring_test_cuda)
  add_dependencies(evring_trace_test evring_sim_cuda)
endif()
