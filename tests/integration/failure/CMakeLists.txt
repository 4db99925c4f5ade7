add_library(evring_test_audit STATIC audit.cpp)
target_link_libraries(evring_test_audit PUBLIC evring_test_support evring::evring evring_shm
                      PRIVATE evring_grpc_client)

evring_add_test(
  failure_test
  SOURCES breaking_test.cpp client_steps_test.cpp daemon_steps_test.cpp expecting_test.cpp
          fixture.cpp guest_test.cpp reaping_test.cpp restart_test.cpp scenarios_test.cpp tripwire.cpp
  LIBRARIES evring_test_audit evring_daemon
  DEPENDS evringd
  TIMEOUT 360)
