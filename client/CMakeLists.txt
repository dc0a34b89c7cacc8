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
target_include_directories(libtenure INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(libtenure PROPERTIES SOVERSION 0)
set_target_properties(librados PROPERTIES SOVERSION 2
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
