# targets/NAME.c is the program fuzz_NAME. Without TENURE_FUZZ they are only compiled, so that every
# build notices what breaks them.
add_library(fuzzing OBJECT cluster.c driver.c mutator.c)
target_link_libraries(fuzzing PUBLIC stage)
target_include_directories(fuzzing PUBLIC ${PROJECT_SOURCE_DIR})

file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
if(NOT TENURE_FUZZ)
  target_sources(fuzzing PRIVATE ${sources})
  return()
endif()

# The mutator knows the encoding, so comparisons in it and in the simulator would only cost time.
foreach(library base sim)
  target_compile_options(${library} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()

add_custom_target(fuzzers)
foreach(source ${sources})
  cmake_path(GET source STEM stem)
  add_executable(fuzz_${stem} ${source})
  target_link_libraries(fuzz_${stem} PRIVATE fuzzing)
  target_link_options(fuzz_${stem} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${stem})
endforeach()
file(GLOB rendering CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/client/render*.c)
target_sources(fuzz_commands PRIVATE ${rendering})
target_link_options(fuzz_messages PRIVATE LINKER:--wrap=frame_new)
