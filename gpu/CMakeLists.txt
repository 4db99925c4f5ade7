add_library(evring_gpu STATIC context.cpp context_probe.cpp driver.cpp)
target_include_directories(evring_gpu PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(evring_gpu PUBLIC evring_shm PRIVATE Boost::headers ${CMAKE_DL_LIBS})

if(TARGET evring_cuda_headers)
  target_sources(evring_gpu PRIVATE cuda/api.cpp cuda/context.cpp cuda/driver.cpp cuda/kernels.cpp)
  target_link_libraries(evring_gpu PRIVATE evring_cuda_headers)
endif()

if(TARGET evring_hip_headers)
  target_sources(evring_gpu PRIVATE hip/api.cpp hip/context.cpp hip/driver.cpp hip/probe.cpp)
  target_link_libraries(evring_gpu PRIVATE evring_hip_headers)
endif()
