add_executable(add_up python/add_up.c)
target_link_libraries(add_up PRIVATE onelock)

function(add_python_tests name)
  list(TRANSFORM ARGN REPLACE .+ "${CMAKE_CURRENT_SOURCE_DIR}/python/test_\\0.py")
  add_test(NAME python.${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${ARGN})
  set(path ${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}:${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(python.${name} PROPERTIES
    ENVIRONMENT "ONELOCK_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1;PYTHONPATH=${path}")
endfunction()

# The interpreter is not built with the sanitizers.
if(NOT ONELOCK_SANITIZE)
  add_python_tests(locks lock async locked)
  add_python_tests(once once)
  add_python_tests(processes processes)
  add_python_tests(manual manual)
  add_python_tests(pip pip)
endif()
