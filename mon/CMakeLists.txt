tenure_folder(mon USES raft sched)

add_executable(tenure-mon main.c)
target_link_libraries(tenure-mon PRIVATE mon io_daemon)
