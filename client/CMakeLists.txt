tenure_folder(client USES map)
file(GLOB api CONFIGURE_DEPENDS api/*.c)
target_sources(client PRIVATE ${api})

# The same code under two names: our own, and the one that programs built for Ceph look for.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
foreach(library libtenure librados)
  add_library(${library} SHARED $<TARGET_OBJECTS:client>)
  target_link_libraries(${library} PRIVATE map)
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},--as-needed,-z,now
                                         LINKER:-Bsymbolic-functions)
  set_target_properties(${library} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
endforeach()
target_include_directories(libtenure INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
set_target_properties(libtenure PROPERTIES SOVERSION 0 EXPORT_NAME tenure)
set_target_properties(librados PROPERTIES SOVERSION 2
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
# `tenure run` looks where it is installed, beside libtenure for the programs that ask for that.
add_dependencies(libtenure librados)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenure)
file(CREATE_LINK ../compat/librados.so.2 ${PROJECT_BINARY_DIR}/lib/tenure/librados.so.2 SYMBOLIC)
file(CREATE_LINK ../libtenure.so.0 ${PROJECT_BINARY_DIR}/lib/tenure/libtenure.so.0 SYMBOLIC)
