# Stream operations on shared memory, for each GPU vendor. vendor/ loads the drivers, and has only
# headers. This folder defines the interface that libevring uses, and backends/ implements it.
add_library(evring_gpu STATIC context.cpp context_probe.cpp device_memory.cpp
                              backends/load_driver.cpp)
target_include_directories(evring_gpu PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(evring_gpu PUBLIC evring_shm PRIVATE Boost::headers ${CMAKE_DL_LIBS})

if(TARGET evring_cuda_headers)
  target_sources(evring_gpu PRIVATE backends/cuda/api.cpp backends/cuda/context.cpp
                                    backends/cuda/driver.cpp backends/cuda/kernels.cpp)
  target_link_libraries(evring_gpu PRIVATE evring_cuda_headers)
endif()

if(TARGET evring_hip_headers)
  target_sources(evring_gpu PRIVATE backends/hip/api.cpp backends/hip/context.cpp
                                    backends/hip/driver.cpp backends/hip/native_operations.cpp)
  target_link_libraries(evring_gpu PRIVATE evring_hip_headers)
endif()
