# Simulated GPU drivers, for tests only. They lie in lib/sim/, where nothing finds them unasked.

add_library(evring_sim_engine STATIC context.cpp kernels.cpp machine.cpp memory.cpp queue.cpp)
target_include_directories(evring_sim_engine PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(evring_sim_engine PUBLIC Threads::Threads)

if(TARGET evring_cuda_headers)
  add_library(evring_sim_cuda SHARED cuda_context.cpp cuda_event.cpp cuda_graph.cpp cuda_memory.cpp
                                     cuda_shared_memory.cpp cuda_stream.cpp)
  target_link_libraries(evring_sim_cuda PRIVATE evring_sim_engine evring_cuda_headers)
  set_target_properties(
    evring_sim_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/sim)

  evring_add_test(sim_test SOURCES sim_test.cpp LIBRARIES evring_test_cuda DEPENDS evring_sim_cuda)
endif()

# Each has the name of a real version, which is how libevring finds it once a test has loaded it.
function(evring_add_hip_runtime name version source)
  add_library(${name} SHARED ${source})
  target_link_libraries(${name} PRIVATE evring_hip_headers ${ARGN})
  set_target_properties(
    ${name} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${version}
                       LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/sim)
endfunction()

if(TARGET evring_hip_headers)
  evring_add_hip_runtime(evring_sim_hip 5 hip.cpp evring_sim_engine)
  if(TARGET evring_cuda_headers)
    evring_add_hip_runtime(evring_hip_on_cuda 7 hip_on_cuda.cpp evring_cuda_headers ${CMAKE_DL_LIBS})
  endif()
endif()
