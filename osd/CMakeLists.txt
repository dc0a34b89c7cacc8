tenure_folder(osd USES recovery)

add_executable(tenure-osd main.c)
target_link_libraries(tenure-osd PRIVATE osd io_daemon)
