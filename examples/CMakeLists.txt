# These use the public API alone, so any of them can be copied out and built against an install.

add_executable(evring_hello hello.cpp)
set_target_properties(evring_hello PROPERTIES OUTPUT_NAME evring-hello)
target_link_libraries(evring_hello PRIVATE evring::evring)

add_executable(evring_demo demo/main.cpp)
set_target_properties(evring_demo PROPERTIES OUTPUT_NAME evring-demo)
target_link_libraries(evring_demo PRIVATE evring::evring)
if(TARGET evring_cuda_headers)
  target_sources(evring_demo PRIVATE demo/cuda_buffers.cpp)
  target_link_libraries(evring_demo PRIVATE evring_cuda_headers ${CMAKE_DL_LIBS})
endif()
