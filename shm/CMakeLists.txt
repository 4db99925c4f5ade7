# The arena's layout and the ring protocol: no gRPC, no GPU, no policy.
add_library(evring_shm STATIC arena.cpp breaking.cpp handle.cpp journal.cpp layout.cpp losses.cpp
                              mapping.cpp mirror.cpp notes.cpp retirement.cpp ring.cpp
                              sealed_file.cpp stamp.cpp tenancy.cpp waiter.cpp)
target_include_directories(evring_shm PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(evring_shm PUBLIC evring_base PRIVATE Boost::headers)
