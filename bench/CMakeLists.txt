add_executable(
  evring_bench
  main.cpp
  report.cpp
  harness/machine.cpp
  harness/pair.cpp
  harness/worker.cpp
  rows/host.cpp
  rows/kill.cpp
  rows/restart.cpp)
set_target_properties(evring_bench PROPERTIES OUTPUT_NAME evring-bench)
target_link_libraries(evring_bench PRIVATE evring::evring evring_test_support)
add_dependencies(evring_bench evringd)

if(TARGET evring_cuda_headers)
  target_sources(evring_bench PRIVATE harness/gpu.cpp rows/gpu_calls.cpp rows/gpu_latency.cpp)
  target_link_libraries(evring_bench PRIVATE evring_test_cuda)
endif()

add_test(NAME bench.EveryRowRuns COMMAND evring_bench --quick --json quick.json)
set_tests_properties(bench.EveryRowRuns PROPERTIES LABELS bench TIMEOUT 600)
