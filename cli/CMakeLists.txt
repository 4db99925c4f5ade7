add_executable(evring_cli arguments.cpp commands.cpp connection.cpp main.cpp output.cpp table.cpp)
set_target_properties(evring_cli PROPERTIES OUTPUT_NAME evring)
target_link_libraries(evring_cli PRIVATE evring evring_base evring_proto CLI11::CLI11)
