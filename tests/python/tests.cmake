add_executable(add_up python/add_up.c)
target_link_libraries(add_up PRIVATE onelock)

set(python_environment ${pytest_environment}
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${CMAKE_CURRENT_SOURCE_DIR}/cli)

# add_python_tests(NAME FILE... [LABEL label])
function(add_python_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS REPLACE .+ "${CMAKE_CURRENT_SOURCE_DIR}/python/test_\\0.py")
  add_labelled_test(python.${name} LABEL "${arg_LABEL}" ENVIRONMENT ${python_environment}
                    COMMAND ${pytest} --capture=sys ${arg_UNPARSED_ARGUMENTS})
endfunction()

if(NOT ONELOCK_SANITIZE)
  add_python_tests(processes processes programs manual)
  add_python_tests(pip pip LABEL long)
  foreach(name transactions django asgi workers example frameworks_manual)
    add_labelled_test(python.${name} LABEL long ENVIRONMENT ${python_environment}
                      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/frameworks/run ${name})
  endforeach()
elseif(ONELOCK_SANITIZE MATCHES "address|thread" AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # The interpreter is not built with the sanitizer, and does not free everything at its exit.
  string(REGEX REPLACE ".*(address|thread).*" "\\1" kind ${ONELOCK_SANITIZE})
  string(SUBSTRING ${kind} 0 1 initial)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${initial}san.so OUTPUT_VARIABLE runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND python_environment LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
       TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/python/tsan.supp)
else()
  return()
endif()
add_python_tests(locks lock async locked)
add_python_tests(once once)
add_python_tests(store keys owners results store jobs)
