evring_add_test(
  evring_cli_test
  SOURCES cli_test.cpp grpcurl_test.cpp
  LIBRARIES evring
  DEPENDS evringd evring_cli)
