tenure_folder(sim_moves USES mon)
add_executable(tenure-sim-moves main.c)
target_link_libraries(tenure-sim-moves PRIVATE sim_moves)
