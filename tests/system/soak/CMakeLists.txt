if(TARGET evring_cuda_headers)
  add_executable(evring-soak main.cpp resident.cpp)
  target_link_libraries(evring-soak PRIVATE evring_test_cuda evring_test_rpc CLI11::CLI11)
  add_dependencies(evring-soak evringd evring_sim_cuda)

  add_test(NAME Soak.ShortRun COMMAND evring-soak --seed 1 --rounds 100)
  set_tests_properties(Soak.ShortRun PROPERTIES LABELS soak TIMEOUT 300)
endif()
