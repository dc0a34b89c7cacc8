tenure_folder(cli USES plan dump client m)
add_executable(tenure main.c)
target_link_libraries(tenure PRIVATE cli)
