if(EVRING_SANITIZE)
  return() # Nobody ships such a build.
endif()

evring_add_script_tests(
  Packages
  CASES Build
        MakeACleanRoot
        CleanUp
        AreCompiledWithHardening
        SatisfyLintian
        ManPagesHaveEveryCommandAndOption
        ShellsComplete
        InstallUpgradeRemoveAndPurge
  ENVIRONMENT CC=${CMAKE_C_COMPILER})

set_tests_properties(Packages.Build PROPERTIES FIXTURES_SETUP packages)
set_tests_properties(Packages.MakeACleanRoot PROPERTIES FIXTURES_SETUP clean_root TIMEOUT 600)
set_tests_properties(Packages.CleanUp PROPERTIES FIXTURES_CLEANUP "packages;clean_root")
set_tests_properties(Packages.SatisfyLintian Packages.ManPagesHaveEveryCommandAndOption
                     Packages.ShellsComplete PROPERTIES FIXTURES_REQUIRED packages)
set_tests_properties(Packages.InstallUpgradeRemoveAndPurge
                     PROPERTIES FIXTURES_REQUIRED "packages;clean_root" TIMEOUT 600)
