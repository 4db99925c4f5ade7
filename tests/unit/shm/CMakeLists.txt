# Without tests/support, so that the ThreadSanitizer build compiles nothing but base/ and shm/.
add_executable(evring_shm_test arena_test.cpp bytes_test.cpp journal_test.cpp light_mutex_test.cpp
                               property_test.cpp threads_test.cpp)
target_link_libraries(evring_shm_test PRIVATE evring_shm GTest::gtest_main)
gtest_discover_tests(
  evring_shm_test
  DISCOVERY_MODE PRE_TEST
  DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS shm TIMEOUT 180)
