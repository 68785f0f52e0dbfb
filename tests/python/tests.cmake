add_executable(add_up python/add_up.c)
target_link_libraries(add_up PRIVATE onelock)

set(python_environment ONELOCK_BUILD=${PROJECT_BINARY_DIR} PYTHONDONTWRITEBYTECODE=1
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${CMAKE_CURRENT_SOURCE_DIR}/cli)

function(add_python_tests name)
  list(TRANSFORM ARGN REPLACE .+ "${CMAKE_CURRENT_SOURCE_DIR}/python/test_\\0.py")
  add_test(NAME python.${name} COMMAND ${PYTEST} -q -p no:cacheprovider --capture=sys ${ARGN})
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT "${python_environment}")
endfunction()

if(NOT ONELOCK_SANITIZE)
  add_python_tests(processes processes manual)
  add_python_tests(pip pip)
elseif(ONELOCK_SANITIZE MATCHES "address|thread" AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # The interpreter is not built with the sanitizer, and does not free everything at its exit.
  string(REGEX REPLACE ".*(address|thread).*" "\\1" kind ${ONELOCK_SANITIZE})
  string(SUBSTRING ${kind} 0 1 initial)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${initial}san.so OUTPUT_VARIABLE runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND python_environment LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
else()
  return()
endif()
add_python_tests(locks lock async locked)
add_python_tests(once once)
