tenure_folder(osd USES recovery)

add_executable(tenure-osd main.c tools/export.c tools/inspect.c tools/prove_dead.c
                          tools/rebuild.c)
target_link_libraries(tenure-osd PRIVATE osd dump_stream io_daemon)
