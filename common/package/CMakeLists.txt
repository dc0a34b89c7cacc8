# What `cmake --install` and `cpack -G DEB` put where. doc/installing.md is the manual.
include(CMakePackageConfigHelpers)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})

# Manual pages and completion come from the programs, and so from their tables.
set(pages man1/tenure.1 man5/tenure.conf.5 man8/tenure-mon.8 man8/tenure-osd.8)
list(TRANSFORM pages REPLACE ".+" "${made}/man/\\0.gz")
add_custom_command(OUTPUT ${pages} completions/tenure
                   COMMAND ${here}/make-manuals ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${made}
                   DEPENDS make-manuals tenure tenure-mon tenure-osd VERBATIM)
add_custom_target(manuals ALL DEPENDS ${pages} completions/tenure)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
install(TARGETS tenure tenure-mon tenure-osd DESTINATION bin)
# Where the loader never looks, so that only `tenure run` gives it to a program.
install(TARGETS librados LIBRARY DESTINATION lib/tenure NAMELINK_SKIP)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenure/libtenure.so.0 DESTINATION lib/tenure)
install(FILES tenure-mon@.service tenure-osd@.service tenure-mons.target
        DESTINATION lib/systemd/system)
install(FILES hardening.conf DESTINATION lib/systemd/system/tenure-mon@.service.d)
install(FILES hardening.conf DESTINATION lib/systemd/system/tenure-osd@.service.d)
install(FILES users.conf DESTINATION lib/sysusers.d RENAME tenure.conf)
install(DIRECTORY ${made}/man DESTINATION share)
install(DIRECTORY ${made}/completions DESTINATION share/bash-completion)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/doc DESTINATION share/doc/tenure)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/tenure)

install(TARGETS libtenure EXPORT library INCLUDES DESTINATION include/tenure
        LIBRARY DESTINATION lib COMPONENT library NAMELINK_COMPONENT headers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME headers)
install(FILES ${PROJECT_SOURCE_DIR}/client/rados/librados.h DESTINATION include/tenure/rados)
configure_file(tenure.pc.in tenure.pc @ONLY)
install(FILES ${made}/tenure.pc DESTINATION lib/pkgconfig)
install(EXPORT library NAMESPACE tenure:: FILE tenure-config.cmake DESTINATION lib/cmake/tenure)
write_basic_package_version_file(tenure-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${made}/tenure-config-version.cmake DESTINATION lib/cmake/tenure)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/permissions.cmake)
set(CPACK_PACKAGE_CONTACT "The Tenure project <root@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated object store behind the librados C API")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME tenure)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The daemons, the tool, the systemd units and the manual.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS
    "libtenure0 (= ${PROJECT_VERSION}), systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA ${here}/postinst ${here}/prerm ${here}/postrm)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libtenure0)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The client library.")
file(CONFIGURE OUTPUT shlibs CONTENT "libtenure 0 libtenure0 (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_CONTROL_EXTRA ${made}/shlibs ${made}/triggers)

set(CPACK_DEBIAN_HEADERS_PACKAGE_NAME libtenure-dev)
set(CPACK_DEBIAN_HEADERS_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_HEADERS_DESCRIPTION "The header, and the files for pkg-config and CMake.")
set(CPACK_DEBIAN_HEADERS_PACKAGE_DEPENDS "libtenure0 (= ${PROJECT_VERSION})")
include(CPack)
