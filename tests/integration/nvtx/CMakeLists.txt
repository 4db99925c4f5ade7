add_executable(nvtx_subject subject.cpp)
target_link_libraries(nvtx_subject PRIVATE evring::evring)

evring_add_test(nvtx_test SOURCES nvtx_test.cpp DEPENDS evringd nvtx_subject)

if(TARGET evring_cuda_headers AND EXISTS ${EVRING_CUDA_INCLUDE_DIR}/nvtx3/nvToolsExt.h)
  add_library(nvtx_profiler MODULE profiler.cpp)
  target_link_libraries(nvtx_profiler PRIVATE evring_cuda_headers)
  set_target_properties(nvtx_profiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/sim)
  add_dependencies(nvtx_test nvtx_profiler)
endif()
