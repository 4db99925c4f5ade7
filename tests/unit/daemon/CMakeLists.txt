evring_add_test(
  evring_logic_test
  SOURCES arenas_test.cpp calls_test.cpp config_test.cpp default_deadlines_test.cpp
          huge_pages_test.cpp inspector_test.cpp losses_test.cpp traces_test.cpp
  LIBRARIES evring evring_daemon evring_daemon_config
  DEPENDS evringd)
