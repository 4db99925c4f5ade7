add_library(evring_test_support STATIC channel.cpp child.cpp daemon.cpp files.cpp process.cpp)
target_include_directories(evring_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(evring_test_support PUBLIC GTest::gtest Threads::Threads)

evring_add_test(support_test SOURCES support_test.cpp)
