find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Adds a GoogleTest program, linked with tests/support, whose cases ctest lists one by one.
#   LABEL    for `ctest -L`; the folder's name by default
#   DEPENDS  programs that the tests run
#   TIMEOUT  seconds for each case
function(evring_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL;TIMEOUT" "SOURCES;LIBRARIES;DEPENDS")
  if(NOT arg_LABEL)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME arg_LABEL)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 180)
  endif()

  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} evring_test_support GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0) # Optimising GoogleTest's macros gains nothing.
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()
  gtest_discover_tests(
    ${name} NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${arg_LABEL} TIMEOUT ${arg_TIMEOUT})
endfunction()

# Adds the tests SUITE.CASE, each of which runs the folder's `check CASE` from the project's root.
#   ENVIRONMENT  for the script, besides BUILD_DIR, CMAKE and VERSION
function(evring_add_script_tests suite)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "CASES;ENVIRONMENT")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME label)
  list(APPEND arg_ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND}
       VERSION=${PROJECT_VERSION})
  foreach(case IN LISTS arg_CASES)
    add_test(NAME ${suite}.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${suite}.${case} PROPERTIES LABELS ${label} TIMEOUT 180 SKIP_RETURN_CODE 77
                                                     ENVIRONMENT "${arg_ENVIRONMENT}")
  endforeach()
endfunction()

# Every folder of unit/, integration/ and system/ is a part. The two that the others build on come first.
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*/CMakeLists.txt)
list(TRANSFORM parts REPLACE /CMakeLists.txt "")
list(PREPEND parts support support/sim)
list(REMOVE_DUPLICATES parts)
foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()
