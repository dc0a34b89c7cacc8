tenure_folder(cli USES plan dump client)
add_executable(tenure main.c)
target_link_libraries(tenure PRIVATE cli)
