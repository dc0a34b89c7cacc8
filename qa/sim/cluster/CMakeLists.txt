tenure_folder(sim_cluster USES sim checkers mon osd client)
add_executable(tenure-sim EXCLUDE_FROM_ALL main.c)
target_link_libraries(tenure-sim PRIVATE sim_cluster)
