evring_add_test(
  evring_logic_test
  SOURCES arenas_test.cpp calls_test.cpp config_test.cpp default_deadlines_test.cpp
          huge_pages_test.cpp inspector_test.cpp losses_test.cpp retirement_test.cpp traces_test.cpp
  LIBRARIES evring evring_daemon evring_daemon_config
  DEPENDS evringd)

# Without gRPC, the library or tests/support: ThreadSanitizer's build compiles and runs all of it.
add_executable(evring_domain_threads_test threads_test.cpp)
target_link_libraries(evring_domain_threads_test PRIVATE evring_daemon GTest::gtest_main)
target_compile_options(evring_domain_threads_test PRIVATE -O0)
gtest_discover_tests(
  evring_domain_threads_test
  DISCOVERY_MODE PRE_TEST
  DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS daemon-threads TIMEOUT 180)
