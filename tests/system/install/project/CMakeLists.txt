cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(evring ${WANTED_VERSION} CONFIG REQUIRED)

add_executable(program program.cpp)
target_compile_features(program PRIVATE cxx_std_20)
target_link_libraries(program PRIVATE evring::evring)
# Warnings in evring's headers count too.
set_target_properties(program PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
target_compile_options(program PRIVATE -Wall -Wextra -Wpedantic -Werror)
