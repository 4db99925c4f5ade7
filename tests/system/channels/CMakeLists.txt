if(TARGET evring_cuda_headers)
  add_executable(evring-channel-chaos main.cpp members.cpp)
  target_link_libraries(evring-channel-chaos PRIVATE evring_test_cuda evring_test_rpc CLI11::CLI11)
  add_dependencies(evring-channel-chaos evringd evring_sim_cuda)

  add_test(NAME ChannelChaos.ShortRun COMMAND evring-channel-chaos --seed 1 --kills 600)
  set_tests_properties(ChannelChaos.ShortRun PROPERTIES LABELS chaos TIMEOUT 300)
endif()
