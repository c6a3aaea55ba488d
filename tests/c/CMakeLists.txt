add_executable(test_library test_library.c)
target_link_libraries(test_library PRIVATE prewhiten m)
add_test(NAME library COMMAND test_library)

add_executable(test_threads test_threads.c)
target_link_libraries(test_threads PRIVATE prewhiten Threads::Threads)
add_test(NAME threads COMMAND test_threads)
