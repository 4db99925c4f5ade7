evring_add_test(
  evring_logic_test
  SOURCES arenas_test.cpp calls_test.cpp config_test.cpp default_deadlines_test.cpp
          huge_pages_test.cpp inspector_test.cpp losses_test.cpp
  LIBRARIES evring evring_daemon
  DEPENDS evringd)

evring_add_test(
  evring_walls_test
  SOURCES domains_test.cpp limits_test.cpp lingering_test.cpp misbehaviour_test.cpp
          scale_test.cpp
  LIBRARIES evring evring_test_raw_client
  DEPENDS evringd)
