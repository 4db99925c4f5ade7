# These use the public API alone, so any of them can be copied out and built against an install.

add_executable(evring_hello hello.cpp)
set_target_properties(evring_hello PROPERTIES OUTPUT_NAME evring-hello)
target_link_libraries(evring_hello PRIVATE evring::evring)

add_executable(evring_demo demo/gpu.cpp demo/main.cpp)
set_target_properties(evring_demo PROPERTIES OUTPUT_NAME evring-demo)
target_link_libraries(evring_demo PRIVATE evring::evring)
if(TARGET evring_cuda_headers)
  target_link_libraries(evring_demo PRIVATE evring_cuda_headers ${CMAKE_DL_LIBS})
endif()

# nvcc is called directly: CMake's CUDA language would hand it the flags meant for GCC and Clang.
if(TARGET evring_cuda_headers AND NOT EVRING_SANITIZE)
  find_program(EVRING_NVCC nvcc HINTS ${EVRING_CUDA_INCLUDE_DIR}/../bin)
endif()
if(EVRING_NVCC)
  execute_process(COMMAND ${EVRING_NVCC} -std=c++20 -E -x cu /dev/null
                  RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_QUIET)
endif()
if(EVRING_NVCC AND nvcc_status EQUAL 0)
  set(kernels ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/evring-kernels)
  add_custom_command(
    OUTPUT ${kernels}
    COMMAND ${EVRING_NVCC} -std=c++20 -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -L$<TARGET_FILE_DIR:evring::evring> -levring
            -Xlinker -rpath=$ORIGIN/../lib -o ${kernels}
    DEPENDS kernels.cu evring::evring
    VERBATIM)
  add_custom_target(evring_kernels ALL DEPENDS ${kernels})
else()
  message(STATUS "evring: examples/kernels.cu: left out; it needs an nvcc that compiles C++20")
endif()
