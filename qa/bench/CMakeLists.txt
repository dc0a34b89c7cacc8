cluster_program(opbench)
cluster_program(bulk)
cluster_program(wide)

add_executable(schedbench schedbench.c)
target_link_libraries(schedbench PRIVATE mon io_daemon)
set_target_properties(schedbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(program netbench protocols receiving)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE msg io_daemon)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
