tenure_folder(sim USES io)
add_subdirectory(checkers)
add_subdirectory(cluster)
add_subdirectory(stage)
add_subdirectory(moves)

# A sanitizer makes a seed several times slower.
if(TENURE_SANITIZE)
  set(seeds 1-300)
  set(scenario_seeds 1-2)
  set(move_seeds 1)
else()
  set(seeds 1-1500 --coverage)
  set(scenario_seeds 1-5)
  set(move_seeds 2)
endif()

add_test(NAME sim/seeds COMMAND tenure-sim --seeds ${seeds})
add_test(NAME sim/moves COMMAND tenure-sim-moves ${move_seeds})
add_test(NAME sim/program
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-program $<TARGET_FILE:tenure-sim>)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.sim)
foreach(scenario ${scenarios})
  cmake_path(GET scenario STEM name)
  add_test(NAME sim/${name} COMMAND tenure-sim --seeds ${scenario_seeds} ${scenario})
endforeach()

# It builds in this folder, as the tests that make packages do.
add_test(NAME sim/mutants COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mutants ${PROJECT_BINARY_DIR})
set_tests_properties(sim/mutants PROPERTIES LABELS "all;slow" RESOURCE_LOCK build)
