add_library(no_rbd SHARED no_rbd.c)
set_target_properties(no_rbd PROPERTIES OUTPUT_NAME rbd SOVERSION 1
                                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/no-rbd)

foreach(name against_ceph clients examples)
  cluster_test(${name} test_${name}.py)
  set_tests_properties(cluster/${name} PROPERTIES LABELS all)
endforeach()
