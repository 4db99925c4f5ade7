add_library(evring_crashing_driver MODULE crashing_driver.cpp)
set_target_properties(
  evring_crashing_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                                    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/crashing)

evring_add_test(
  evring_cli_test
  SOURCES cli_test.cpp doctor_test.cpp grpcurl_test.cpp run_test.cpp top_test.cpp why_test.cpp
  LIBRARIES evring evring_base evring_test_raw_client
  DEPENDS evringd evring_cli evring_crashing_driver)

configure_file(${PROJECT_SOURCE_DIR}/docs/operations.md ${PROJECT_BINARY_DIR}/docs/operations.md
               COPYONLY)

if(TARGET evring_cuda_headers)
  target_link_libraries(evring_cli_test PRIVATE evring_test_cuda)
  add_dependencies(evring_cli_test evring_sim_cuda)
endif()

if(TARGET evring_hip_headers)
  target_link_libraries(evring_cli_test PRIVATE evring_hip_headers)
  add_dependencies(evring_cli_test evring_sim_hip)
endif()

if(TARGET evring_hip_on_cuda) # It lies beside the simulated runtime, and has the newer name.
  add_dependencies(evring_cli_test evring_hip_on_cuda)
endif()
