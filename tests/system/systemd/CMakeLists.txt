add_executable(evring_traffic traffic.cpp)
set_target_properties(evring_traffic PROPERTIES OUTPUT_NAME evring-traffic)
target_link_libraries(evring_traffic PRIVATE evring evring_test_support)

evring_add_script_tests(Systemd CASES UnitsAreValidAndHardened ConfigurationAgreesWithTheUnit
                                      NothingIsLostAcrossRestarts)
if(NOT EVRING_SANITIZE)
  evring_add_script_tests(Systemd CASES RecoversFromAHangAndABadConfiguration)
endif()
