evring_add_test(
  conformance_test
  SOURCES fixture.cpp host_stream.cpp native.cpp steps.cpp witness.cpp
          arguments_test.cpp bindings_test.cpp breaking_test.cpp chains_test.cpp channels_test.cpp
          host_test.cpp
          many_test.cpp notification_test.cpp ordering_test.cpp per_thread_default_test.cpp
          ping_pong_test.cpp pool_test.cpp properties_test.cpp records_test.cpp status_test.cpp
          timing_test.cpp unchecked_test.cpp visibility_test.cpp waiting_test.cpp
  LIBRARIES evring::evring evring_shm evring_sim_engine evring_test_rpc
  DEPENDS evringd evring_cli)
set_source_files_properties(per_thread_default_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TARGET evring_cuda_headers)
  target_sources(conformance_test PRIVATE cuda_devices_test.cpp cuda_driver_features_test.cpp
                                          cuda_faults_test.cpp cuda_graphs_test.cpp
                                          cuda_streams_test.cpp cuda_timing_test.cpp)
  target_link_libraries(conformance_test PRIVATE evring_test_cuda)
  add_dependencies(conformance_test evring_sim_cuda)
endif()

if(TARGET evring_hip_headers)
  target_sources(conformance_test PRIVATE hip_test.cpp)
  target_link_libraries(conformance_test PRIVATE evring_test_hip)
  add_dependencies(conformance_test evring_sim_hip)
  if(TARGET evring_hip_on_cuda)
    add_dependencies(conformance_test evring_hip_on_cuda)
  endif()
endif()
