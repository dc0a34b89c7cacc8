tenure_folder(mon USES raft sched plan)

add_subdirectory(http)

add_executable(tenure-mon main.c)
target_link_libraries(tenure-mon PRIVATE http io_daemon)
