# Whatever is missing stops the build: a store that is left out must not pass as tested.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
if(NOT TARGET onelock_redis)
  message(FATAL_ERROR "The tests need libhiredis-dev")
endif()
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

set(source ${PROJECT_SOURCE_DIR}/src)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(actor support/actor.c)
target_link_libraries(actor PRIVATE onelock)

# Also used by the benchmark.
add_library(test_servers STATIC support/backend.c support/process.c support/redis_server.c)
target_include_directories(test_servers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${source})
target_link_libraries(test_servers PUBLIC onelock PkgConfig::CMOCKA PkgConfig::HIREDIS Threads::Threads)

add_library(test_stage STATIC support/locks.c support/puppet.c support/relay.c support/stage.c)
target_compile_definitions(test_stage PRIVATE ACTOR_PATH="$<TARGET_FILE:actor>")
target_link_libraries(test_stage PUBLIC test_servers)
add_dependencies(test_stage actor)

add_executable(units unit/units.c ${source}/core/schedule.c ${source}/core/timers.c)
target_link_libraries(units PRIVATE test_servers onelock_base)
add_test(NAME units COMMAND units)

add_executable(conformance conformance/exclusion.c conformance/guest.c conformance/leases.c conformance/looking.c
                           conformance/network.c conformance/once.c conformance/several.c conformance/sharing.c conformance/waiting.c)
target_link_libraries(conformance PRIVATE test_stage)
foreach(store memory file redis)
  add_test(NAME conformance.${store} COMMAND conformance ${store})
endforeach()

function(add_store_tests store)
  add_executable(${store}_tests ${ARGN})
  target_link_libraries(${store}_tests PRIVATE test_stage)
  add_test(NAME store.${store} COMMAND ${store}_tests ${store})
endfunction()
add_store_tests(file stores/file.c)
add_store_tests(redis stores/redis.c ${source}/stores/redis/keys.c)

function(add_outside_tests name)
  add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${name}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "ONELOCK_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()
foreach(name usage run once stopping terminal examples)
  add_outside_tests(${name})
endforeach()
if(NOT ONELOCK_SANITIZE)
  add_outside_tests(install)
endif()
