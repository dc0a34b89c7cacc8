pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
tenure_folder(http USES mon PkgConfig::microhttpd Threads::Threads)

# The page's files become arrays in the program.
set(assets "")
foreach(file dashboard.html dashboard.css dashboard.js)
  file(READ ${file} content HEX)
  string(REGEX REPLACE "(..)" "0x\\1," content ${content})
  string(MAKE_C_IDENTIFIER ${file} name)
  string(APPEND assets "const unsigned char ${name}[] = {${content}0};\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT assets.c CONTENT "${assets}")
target_sources(http PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
