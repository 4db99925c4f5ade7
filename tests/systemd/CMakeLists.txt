add_executable(evring_traffic traffic.cpp)
set_target_properties(evring_traffic PROPERTIES OUTPUT_NAME evring-traffic)
target_link_libraries(evring_traffic PRIVATE evring evring_test_support)

foreach(case UnitsAreValidAndHardened ConfigurationAgreesWithTheUnit NothingIsLostAcrossRestarts)
  add_test(NAME Systemd.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(
    Systemd.${case} PROPERTIES LABELS systemd TIMEOUT 180 SKIP_RETURN_CODE 77
                               ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};CMAKE=${CMAKE_COMMAND}")
endforeach()
