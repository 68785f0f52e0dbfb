cmake_minimum_required(VERSION 3.22)

file(STRINGS include/onelock.h version_line REGEX "^#define ONELOCK_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(onelock VERSION ${version} LANGUAGES C
        DESCRIPTION "Locks on business keys, on the store that you already run")

option(ONELOCK_BUILD_COMMAND "Build the onelock command" ${PROJECT_IS_TOP_LEVEL})
option(ONELOCK_BUILD_EXAMPLES "Build the examples" OFF)
option(ONELOCK_BUILD_PYTHON "Build the Python package, in python/" OFF)
option(ONELOCK_BUILD_TESTS "Build the tests and the benchmark" OFF)
option(ONELOCK_WERROR "Make warnings errors" OFF)
set(ONELOCK_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The build tree has the installed tree's shape, because the library finds its drivers beside itself.
set(ONELOCK_MODULE_DIRECTORY onelock-${PROJECT_VERSION})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_subdirectory(src)
if(ONELOCK_BUILD_PYTHON OR ONELOCK_BUILD_TESTS)
  add_subdirectory(bindings/python)
endif()
if(ONELOCK_BUILD_EXAMPLES OR ONELOCK_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(ONELOCK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()
