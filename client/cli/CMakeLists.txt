pkg_check_modules(blkid REQUIRED IMPORTED_TARGET blkid)

tenure_folder(cli USES plan dump client m PkgConfig::blkid)
add_executable(tenure main.c)
target_link_libraries(tenure PRIVATE cli)
