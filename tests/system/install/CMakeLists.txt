if(EVRING_SANITIZE)
  set(sanitize -fsanitize=${EVRING_SANITIZE})
endif()

evring_add_script_tests(
  Install
  CASES BuildsACProgramWithPkgConfig
        BuildsACppProgramWithFindPackage
        ExportsTheCApiAndNothingElse
        LinksNeitherGrpcNorCuda
        NeverLooksForLibrariesInTheCurrentFolder
        KeepsAnEditedConfiguration
        LeavesRootNoFileToCreateInTheBuild
        SaysWhenTheCudaBackEndIsLeftOut
  ENVIRONMENT CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
              LIBDIR=${CMAKE_INSTALL_LIBDIR} SANITIZE=${sanitize})
