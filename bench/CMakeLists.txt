add_executable(
  evring_bench
  main.cpp
  harness/samples.cpp
  harness/team.cpp
  harness/worker.cpp
  jobs/crowds.cpp
  jobs/daemon.cpp
  jobs/growth.cpp
  jobs/host.cpp
  jobs/kill.cpp
  jobs/million.cpp
  links/rocm_ring.cpp)
set_target_properties(evring_bench PROPERTIES OUTPUT_NAME evring-bench)
target_link_libraries(evring_bench PRIVATE evring::evring evring_test_rpc Boost::headers)
add_dependencies(evring_bench evringd)

set(options --quick --from ${PROJECT_BINARY_DIR})
if(TARGET evring_cuda_headers)
  target_sources(evring_bench PRIVATE harness/gpu.cpp jobs/gpu_calls.cpp jobs/gpu_hops.cpp
                                      jobs/gpu_wakes.cpp)
  target_link_libraries(evring_bench PRIVATE evring_test_cuda)
  add_dependencies(evring_bench evring_sim_cuda)
  list(APPEND options --simulate)
endif()

add_test(NAME bench.EveryRowRuns COMMAND ${PROJECT_SOURCE_DIR}/scripts/bench ${options})
set_tests_properties(bench.EveryRowRuns PROPERTIES LABELS bench TIMEOUT 600)
