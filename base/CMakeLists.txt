# Linux plumbing that the library, the daemon and the CLI share. It knows nothing of events.
add_library(evring_base STATIC clock.cpp error.cpp freezer.cpp futex.cpp text.cpp unix_socket.cpp)
target_include_directories(evring_base PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(evring_base PUBLIC EVRING_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(evring_base PUBLIC Threads::Threads)
