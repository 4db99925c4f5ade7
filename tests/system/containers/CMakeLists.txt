if(EVRING_SANITIZE)
  return() # The image is made of the packages.
endif()

evring_add_script_tests(Containers CASES ManifestsFitTheSchema ManifestsGrantNoPrivilege
                                         PodsShareEventsAcrossAnUpdate)
set_tests_properties(Containers.PodsShareEventsAcrossAnUpdate
                     PROPERTIES FIXTURES_REQUIRED "packages;clean_root" TIMEOUT 600)
