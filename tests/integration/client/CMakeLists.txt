evring_add_test(
  evring_client_test
  SOURCES bad_input_test.cpp endpoint_test.cpp traffic_test.cpp versions_test.cpp
  LIBRARIES evring evring_test_raw_client
  DEPENDS evringd)
