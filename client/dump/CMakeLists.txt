# It knows only the C API, and so runs on any librados.
tenure_folder(dump USES dump_stream)
target_include_directories(dump PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)

find_library(CEPH_LIBRARY NAMES rados librados.so.2)
if(CEPH_LIBRARY)
  add_executable(tenure-dump-ceph main.c)
  target_link_libraries(tenure-dump-ceph PRIVATE dump ${CEPH_LIBRARY})
endif()
