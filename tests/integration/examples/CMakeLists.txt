evring_add_test(examples_test SOURCES examples_test.cpp DEPENDS evringd evring_demo evring_hello)
if(TARGET evring_kernels)
  add_dependencies(examples_test evring_kernels)
endif()
