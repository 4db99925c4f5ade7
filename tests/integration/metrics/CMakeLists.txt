# Copied, so that the build tree can be moved to another machine.
foreach(file deploy/alerts.yml docs/monitoring.md tests/integration/metrics/alerts_test.yml)
  configure_file(${PROJECT_SOURCE_DIR}/${file} . COPYONLY)
endforeach()

evring_add_test(
  evring_metrics_test
  SOURCES metrics_test.cpp
  LIBRARIES evring evring_server evring_test_raw_client
  DEPENDS evringd)
