evring_add_test(
  channel_test
  SOURCES buffers_test.cpp deaths_test.cpp messages_test.cpp refusals_test.cpp
  LIBRARIES evring::evring evring_shm evring_test_rpc
  DEPENDS evringd evring_cli)
