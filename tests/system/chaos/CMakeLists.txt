if(TARGET evring_cuda_headers)
  add_library(evring_chaos_chain STATIC chain/oracle.cpp chain/plan.cpp chain/round.cpp
                                        chain/run.cpp chain/stage.cpp chain/witness.cpp)
  target_link_libraries(evring_chaos_chain PRIVATE evring_base evring_test_cuda)
  add_dependencies(evring_chaos_chain evring_sim_cuda)
else()
  add_library(evring_chaos_chain STATIC chain/without_cuda.cpp)
  target_link_libraries(evring_chaos_chain PRIVATE evring_test_support)
endif()

add_executable(evring-chaos leak_check.cpp main.cpp supervisor.cpp worker.cpp world.cpp)
target_link_libraries(evring-chaos PRIVATE evring_chaos_chain evring_test_audit CLI11::CLI11)
add_dependencies(evring-chaos evringd)

add_test(NAME Chaos.ShortRun COMMAND evring-chaos --seed 1 --kills 500 --daemon-kills 10)
add_test(NAME Chaos.Chains/cuda_sim COMMAND evring-chaos --chain --kills 60 --seconds 8)
add_test(NAME Chaos.Chains/cuda COMMAND evring-chaos --chain --driver real --parallel 4 --seconds 8)
set_tests_properties(Chaos.ShortRun Chaos.Chains/cuda_sim Chaos.Chains/cuda
                     PROPERTIES LABELS chaos TIMEOUT 300 SKIP_RETURN_CODE 77)
