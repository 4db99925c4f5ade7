# Channels. They are part of libevring, but use the rest of it only through its C headers.
add_library(evring_channel OBJECT access.cpp api.cpp control.cpp port.cpp reading.cpp roll.cpp
                                  slot_memory.cpp writing.cpp)
target_include_directories(evring_channel PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(evring_channel PRIVATE evring_shm Boost::headers)
target_sources(evring PRIVATE $<TARGET_OBJECTS:evring_channel>)
