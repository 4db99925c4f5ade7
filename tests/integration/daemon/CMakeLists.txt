evring_add_test(
  evring_walls_test
  SOURCES domains_test.cpp limits_test.cpp lingering_test.cpp misbehaviour_test.cpp
          scale_test.cpp
  LIBRARIES evring evring_test_raw_client
  DEPENDS evringd)

add_library(evring_own_credentials MODULE own_credentials.cpp)
evring_add_test(
  evring_one_user_test
  SOURCES one_user_test.cpp own_credentials.cpp
  LIBRARIES evring evring_base evring_test_rpc
  DEPENDS evringd evring_own_credentials)
target_compile_definitions(evring_one_user_test
                           PRIVATE EVRING_OWN_CREDENTIALS="$<TARGET_FILE:evring_own_credentials>")
