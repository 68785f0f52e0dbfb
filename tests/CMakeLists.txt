# Whatever is missing stops the build: a store that is left out must not pass as tested.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
if(NOT TARGET onelock_redis OR NOT TARGET onelock_lock_name OR NOT TARGET onelock_lock_key)
  message(FATAL_ERROR "The tests need libhiredis-dev, libmariadb-dev, libpq-dev and libssl-dev")
endif()
if(NOT TARGET onelock_etcd)
  message(FATAL_ERROR "The tests need libnghttp2-dev, libprotobuf-c-dev and protobuf-c-compiler")
endif()
file(GLOB postgres_directories /usr/lib/postgresql/*/bin)
find_path(POSTGRES_BINDIR initdb HINTS ${postgres_directories} PATHS ENV PATH REQUIRED)
# The distribution's comes first: pyenv's is a bash script, and bash crashes under a preloaded ThreadSanitizer.
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

set(source ${PROJECT_SOURCE_DIR}/src)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A test with no label is in `make test`. What would take that past ten minutes on two cores has the label `long`,
# and what needs a server or client that Debian lacks has `peers`.
# add_labelled_test(NAME [LABEL label] [ENVIRONMENT NAME=VALUE...] COMMAND command...)
function(add_labelled_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "ENVIRONMENT;COMMAND")
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABEL}" ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

# add_suite(SUITE PROGRAM STORE... [LONG STORE...] [PEERS STORE...]) adds the test SUITE.STORE for each store.
function(add_suite suite program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "LONG;PEERS")
  foreach(store IN LISTS arg_UNPARSED_ARGUMENTS)
    add_labelled_test(${suite}.${store} COMMAND ${program} ${store})
  endforeach()
  foreach(store IN LISTS arg_LONG)
    add_labelled_test(${suite}.${store} LABEL long COMMAND ${program} ${store})
  endforeach()
  foreach(store IN LISTS arg_PEERS)
    add_labelled_test(${suite}.${store} LABEL peers COMMAND ${program} ${store})
  endforeach()
endfunction()

set(pytest ${PYTEST} -q -rs -p no:cacheprovider)
set(pytest_environment ONELOCK_BUILD=${PROJECT_BINARY_DIR} PYTHONDONTWRITEBYTECODE=1)

add_library(sanitizer_suppressions INTERFACE)
target_sources(sanitizer_suppressions INTERFACE
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_SOURCE_DIR}/harness/sanitizer_suppressions.c>)
if(ONELOCK_SANITIZE)
  link_libraries(sanitizer_suppressions)
  target_link_libraries(onelock_command PRIVATE sanitizer_suppressions)
endif()

add_executable(child_main harness/child_main.c)
target_link_libraries(child_main PRIVATE onelock)

add_executable(early_exit harness/early_exit.c)
target_link_libraries(early_exit PRIVATE onelock PkgConfig::CRYPTO Threads::Threads)

# Also used by the benchmark.
add_library(test_servers STATIC servers/backend.c faults/partition.c harness/process.c servers/redis_server.c
  servers/redis_cluster.c servers/redis_group.c servers/redis_node.c servers/redis_sentinel.c
  servers/mysql_server.c servers/postgres_server.c servers/server_process.c servers/sql_server.c
  servers/mariadb_replication.c servers/postgres_replication.c faults/relay.c servers/sql_replicas.c
  servers/memcached_server.c servers/zookeeper_server.c servers/etcd_cluster.c servers/etcd_server.c)
target_compile_definitions(test_servers PUBLIC POSTGRES_BINDIR="${POSTGRES_BINDIR}" PEERS="${ONELOCK_PEERS}")
target_include_directories(test_servers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${source})
target_link_libraries(test_servers PUBLIC onelock PkgConfig::CMOCKA PkgConfig::HIREDIS Threads::Threads
  PkgConfig::MARIADB PkgConfig::LIBPQ onelock_lock_name onelock_lock_key)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl)
target_link_libraries(test_servers PUBLIC onelock_etcd_client PkgConfig::CURL)

add_library(test_harness STATIC harness/checkup.c harness/exits.c harness/load.c harness/locks.c harness/child_client.c harness/runner.c)
target_compile_definitions(test_harness PRIVATE CHILD_PATH="$<TARGET_FILE:child_main>" EARLY_EXIT_PATH="$<TARGET_FILE:early_exit>")
target_link_libraries(test_harness PUBLIC test_servers)
add_dependencies(test_harness child_main early_exit)

add_executable(units unit/units.c ${source}/core/claim_timing.c)
target_link_libraries(units PRIVATE test_servers onelock_base)
add_test(NAME units COMMAND units)

add_executable(pool_tests unit/connection_pool.c)
target_link_libraries(pool_tests PRIVATE test_servers onelock_base)
add_test(NAME connection_pool COMMAND pool_tests)

add_executable(combine_tests unit/combine.c)
target_link_libraries(combine_tests PRIVATE test_servers onelock_base)
add_test(NAME combine COMMAND combine_tests)

add_executable(sql_names unit/sql_names.c)
target_link_libraries(sql_names PRIVATE test_servers)
add_test(NAME sql_names COMMAND sql_names)

add_executable(properties properties/etcd_keys.c properties/keys.c properties/main.c properties/collisions.c
  properties/texts.c ${source}/stores/memcached/layout.c ${source}/stores/redis/layout.c ${source}/stores/zookeeper/layout.c)
target_include_directories(properties SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(properties PRIVATE test_servers onelock_hash)
add_test(NAME properties COMMAND properties)

file(GLOB file_sources CONFIGURE_DEPENDS ${source}/stores/file/*.c)
add_library(file_driver OBJECT ${file_sources} ${source}/driver/module.c)
target_compile_definitions(file_driver PRIVATE MODULE_DIRECTORY="${ONELOCK_MODULE_DIRECTORY}")
target_include_directories(file_driver SYSTEM PUBLIC ${XXHASH_INCLUDE_DIRS})
target_link_libraries(file_driver PUBLIC onelock_base ${CMAKE_DL_LIBS})
# Or the linter would check each of these files twice.
set_target_properties(file_driver PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(file_calls OBJECT properties/file_calls.c)
target_link_libraries(file_calls PUBLIC test_servers file_driver)
foreach(name file_holders file_races)
  add_executable(${name} properties/${name}.c)
  target_link_libraries(${name} PRIVATE file_calls file_driver)
  add_test(NAME properties.${name} COMMAND ${name})
endforeach()

add_executable(conformance conformance/bindings.c conformance/callbacks.c conformance/leaders.c conformance/losses.c conformance/schedules.c
                           conformance/exclusion.c conformance/footprint.c conformance/leases.c conformance/inspecting.c
                           conformance/network.c conformance/once.c conformance/once_steps.c conformance/driver_calls.c
                           conformance/handover.c
                           conformance/several_keys.c conformance/sharing.c conformance/tickets.c conformance/waiting.c)
target_compile_definitions(conformance PRIVATE DRIVER_DIRECTORY="$<TARGET_FILE_DIR:onelock_postgres>")
target_link_libraries(conformance PRIVATE test_harness onelock_base ${CMAKE_DL_LIBS})
set(sql_stores mariadb mariadb-table postgres postgres-table)
# Behind the pooler, the library runs the same code as on postgres-table.
add_suite(conformance conformance memory file redis ${sql_stores} zookeeper etcd memcached
          LONG redis-cluster pgbouncer-table PEERS valkey valkey-cluster mysql mysql-table)

function(add_store_tests store)
  add_executable(${store}_tests ${ARGN})
  target_link_libraries(${store}_tests PRIVATE test_harness)
  add_test(NAME store.${store} COMMAND ${store}_tests ${store})
endfunction()
add_executable(file_tests stores/file.c stores/file_overflow.c stores/file_results.c stores/file_waiters.c)
target_link_libraries(file_tests PRIVATE test_harness)
add_test(NAME store.file COMMAND file_tests file "!(the_most_*)")
add_labelled_test(store.file-limit LABEL long COMMAND file_tests file "the_most_*")
target_include_directories(file_tests SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
include(stores/redis.cmake)
include(stores/etcd.cmake)
include(stores/zookeeper.cmake)
include(stores/memcached.cmake)
include(allocation/allocation.cmake)
include(fuzz/fuzz.cmake)
include(simulation/simulation.cmake)
include(torture/torture.cmake)
include(peers/peers.cmake)

add_executable(transaction_tests transaction/cases.c transaction/client.c transaction/settings.c
                                 transaction/stores.c transaction/binding.c transaction/steps.c
                                 transaction/fast_path.c)
target_compile_definitions(transaction_tests PRIVATE BIN_DIRECTORY="${PROJECT_BINARY_DIR}/bin")
target_link_libraries(transaction_tests PRIVATE test_harness onelock::mysql onelock::postgres)
add_dependencies(transaction_tests loan_application_mysql loan_application_postgres)
add_suite(transaction transaction_tests mariadb postgres PEERS mysql)
add_labelled_test(transaction.postgres17 LABEL peers ENVIRONMENT POSTGRES_BINDIR=${ONELOCK_PEERS}/postgres/bin
                  COMMAND transaction_tests postgres "*timeout*")

add_executable(sql_tests stores/sql_access.c stores/sql_command.c stores/sql_methods.c stores/sql_mysql.c
                         stores/sql_costs.c stores/sql_native.c stores/sql_postgres.c stores/sql_table.c stores/sql_table_costs.c
                         stores/sql_cases.c stores/sql_checkup.c stores/sql_poolers.c stores/sql_primary.c
                         stores/sql_connection_limits.c stores/sql_descriptions.c stores/sql_schemas.c stores/sql_settings.c)
target_compile_definitions(sql_tests PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(sql_tests PRIVATE test_harness)
add_dependencies(sql_tests onelock_command)
add_suite(store sql_tests ${sql_stores} pgbouncer-table PEERS mysql mysql-table)
include(stores/sql.cmake)

include(jobs/jobs.cmake)
include(clients/clients.cmake)

add_library(fake_nfs MODULE faults/fake_nfs.c)
add_library(fake_sqlite_version MODULE faults/fake_sqlite_version.c)
target_link_libraries(fake_sqlite_version PRIVATE PkgConfig::SQLITE)
set_target_properties(fake_nfs fake_sqlite_version PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(add_outside_tests name)
  add_labelled_test(${name} ${ARGN} ENVIRONMENT ${pytest_environment}
                    COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${name}.py)
endfunction()
foreach(name usage input run nesting once schedule stopping terminal examples jobs jobs_bulk monitoring tickets doctor
             file_containers file_limits)
  add_outside_tests(${name})
endforeach()
add_outside_tests(file_full_disk LABEL long)
# These check files and scripts, or load the library in a way that the sanitizers do not allow.
if(NOT ONELOCK_SANITIZE)
  add_labelled_test(properties.cron ENVIRONMENT ${pytest_environment}
                    COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/properties/test_cron.py)
  add_outside_tests(calendar)
  add_outside_tests(completion)
  add_outside_tests(docs)
  add_library(manual_application STATIC cli/manual_application.c)
  target_link_libraries(manual_application PRIVATE onelock-postgres)
  add_labelled_test(manual_examples ENVIRONMENT ${pytest_environment}
                    COMMAND serve postgres ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_manual_examples.py)
  add_outside_tests(manual_configs LABEL long)
  add_outside_tests(layers)
  add_outside_tests(recipes)
  # These two files share one build of the source. The test is the longest, so its cost makes it start first.
  add_labelled_test(install LABEL long ENVIRONMENT ${pytest_environment} COMMAND ${pytest}
                    ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_manual_builds.py ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_install.py)
  set_tests_properties(install PROPERTIES COST 1000)
endif()
include(python/tests.cmake)

# The command's tests above run on file:// and Redis. Those of faults run on the other stores too.
add_executable(serve servers/serve.c)
target_link_libraries(serve PRIVATE test_servers)
set(fault_tests "stops_the_group or past_the_lease or signalled_waiter or gets_the_signal or at_the_hand_over")
string(APPEND fault_tests " or wrong_clocks or enters_a_parents or killed_holder or recipe")
set(fault_files run stopping terminal calendar nesting schedule recipes)
list(TRANSFORM fault_files REPLACE .+ "${CMAKE_CURRENT_SOURCE_DIR}/cli/test_\\0.py")
foreach(store mariadb mariadb-table postgres postgres-table zookeeper etcd memcached)
  add_labelled_test(command.${store} LABEL long ENVIRONMENT ${pytest_environment}
                    COMMAND serve ${store} ${pytest} -k ${fault_tests} ${fault_files})
endforeach()

# A JVM cannot load a library that was built with a sanitizer.
if(NOT ONELOCK_SANITIZE)
  set(quick_java_tests BadInputTest,LeaderTest,LockTest,OnceTest,ScheduleTest,StatusTest,KeysTest,RunOnceTest,WithLockTest)
  add_labelled_test(java COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/java/run ${PROJECT_BINARY_DIR} quick
                    -Dsurefire.failIfNoSpecifiedTests=false -Dtest=${quick_java_tests})
endif()

include(release/release.cmake)
