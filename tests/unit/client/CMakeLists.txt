# Without tests/support or a daemon, so that the ThreadSanitizer build compiles little else.
add_executable(evring_client_parts_test guard_test.cpp nap_schedule_test.cpp runtime_test.cpp
                                        session_test.cpp wait_test.cpp)
target_link_libraries(evring_client_parts_test PRIVATE evring_client_parts GTest::gtest_main)
target_compile_options(evring_client_parts_test PRIVATE -O0)
gtest_discover_tests(
  evring_client_parts_test
  DISCOVERY_MODE PRE_TEST
  DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS client TIMEOUT 180)
