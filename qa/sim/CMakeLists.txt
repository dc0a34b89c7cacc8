tenure_folder(sim USES io)
add_subdirectory(checkers)
add_subdirectory(cluster)
