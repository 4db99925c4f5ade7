evring_add_test(examples_test SOURCES examples_test.cpp DEPENDS evringd evring_demo evring_hello)
