add_executable(test_library test_library.c)
target_link_libraries(test_library PRIVATE prewhiten m)
add_test(NAME library COMMAND test_library)
