cluster_program(opbench)
cluster_program(bulk)

add_executable(schedbench schedbench.c)
target_link_libraries(schedbench PRIVATE mon io_daemon)
set_target_properties(schedbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(netbench netbench.c)
target_link_libraries(netbench PRIVATE msg io_daemon)
set_target_properties(netbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
