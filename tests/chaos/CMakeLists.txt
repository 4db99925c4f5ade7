add_executable(evring-chaos leak_check.cpp main.cpp supervisor.cpp worker.cpp world.cpp)
target_link_libraries(evring-chaos PRIVATE evring_test_audit CLI11::CLI11)
add_dependencies(evring-chaos evringd)

add_test(NAME Chaos.ShortRun COMMAND evring-chaos --seed 1 --kills 500 --daemon-kills 10)
set_tests_properties(Chaos.ShortRun PROPERTIES LABELS chaos TIMEOUT 300)
