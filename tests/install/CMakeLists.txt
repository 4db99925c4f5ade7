if(EVRING_SANITIZE)
  set(sanitize -fsanitize=${EVRING_SANITIZE})
endif()
set(environment
    BUILD_DIR=${PROJECT_BINARY_DIR}
    CC=${CMAKE_C_COMPILER}
    CXX=${CMAKE_CXX_COMPILER}
    CMAKE=${CMAKE_COMMAND}
    CMAKE_GENERATOR=${CMAKE_GENERATOR}
    LIBDIR=${CMAKE_INSTALL_LIBDIR}
    SANITIZE=${sanitize}
    VERSION=${PROJECT_VERSION})

foreach(
  case
  BuildsACProgramWithPkgConfig
  BuildsACppProgramWithFindPackage
  ExportsTheCApiAndNothingElse
  LinksNeitherGrpcNorCuda
  KeepsAnEditedConfiguration
  SaysWhenTheCudaBackEndIsLeftOut)
  add_test(NAME Install.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(Install.${case} PROPERTIES LABELS install TIMEOUT 180
                                                  ENVIRONMENT "${environment}")
endforeach()
