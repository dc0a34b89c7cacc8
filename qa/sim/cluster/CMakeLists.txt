tenure_folder(sim_cluster USES sim checkers mon osd client)
add_executable(tenure-sim main.c)
target_link_libraries(tenure-sim PRIVATE sim_cluster)

# ../mutants fills mutant.c with one patched source after another.
set(mutant ${CMAKE_CURRENT_BINARY_DIR}/mutant.c)
if(NOT EXISTS ${mutant})
  file(TOUCH ${mutant})
endif()
add_executable(sim_mutant EXCLUDE_FROM_ALL ${mutant} main.c)
target_link_libraries(sim_mutant PRIVATE sim_cluster)
set_target_properties(sim_mutant PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                                            EXPORT_COMPILE_COMMANDS OFF)
