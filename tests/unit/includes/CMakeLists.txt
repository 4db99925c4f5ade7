evring_add_script_tests(Includes CASES one_way upward sideways folder_cycle unit_cycle)
