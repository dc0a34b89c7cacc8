find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# NAME.c as any program would be built: on the public header and librados.so.2. It finds ours,
# unless LD_LIBRARY_PATH leads it to Ceph's.
function(cluster_program name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE librados Threads::Threads)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/client)
  target_link_options(${name} PRIVATE LINKER:--enable-new-dtags)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# A script that uses harness.py, and its arguments.
function(cluster_test name script)
  add_test(NAME cluster/${name}
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(cluster/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
    "TENURE_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
endfunction()

cluster_program(reader)
cluster_program(crowd)
cluster_program(witness)
cluster_program(bell)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${script})
  cluster_test(${name} ${script})
endforeach()
cluster_test(firewall test_failover.py --firewall Network DeposedPrimary)
set_tests_properties(cluster/firewall cluster/kill_everything PROPERTIES LABELS slow)
set_tests_properties(cluster/dashboard PROPERTIES LABELS all)

cluster_test(deploying deploying.py)
set_tests_properties(cluster/packages cluster/deploying PROPERTIES LABELS all RESOURCE_LOCK build)

add_subdirectory(../ceph ${PROJECT_BINARY_DIR}/qa/ceph)
# It measures shares of a rate, which another test's load would skew.
set_tests_properties(cluster/sched PROPERTIES RUN_SERIAL ON)

# These load the library into Python, which needs ASan's runtime first and is not free of leaks.
if(TENURE_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_property(TEST cluster/full cluster/sched APPEND PROPERTY ENVIRONMENT
               LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0)
endif()

add_subdirectory(../bench ${PROJECT_BINARY_DIR}/qa/bench)
add_subdirectory(api)
