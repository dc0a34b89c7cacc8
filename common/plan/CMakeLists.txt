tenure_folder(plan USES base m)
# Vectorised loops for the networks, and no fused arithmetic, which would differ between machines.
target_compile_options(plan PRIVATE -O3 -fopenmp-simd -ffp-contract=off)

target_include_directories(plan PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
foreach(learner actor-critic ppo graph)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS weights/${learner}.json)
  file(READ weights/${learner}.json digits HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${digits}")
  file(CONFIGURE OUTPUT ${learner}.bytes CONTENT "${bytes}")
endforeach()
