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

add_library(known_reports INTERFACE)
target_sources(known_reports INTERFACE
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_SOURCE_DIR}/support/known_reports.c>)
if(ONELOCK_SANITIZE)
  link_libraries(known_reports)
endif()

add_executable(actor support/actor.c)
target_link_libraries(actor PRIVATE onelock)

add_executable(early_exit support/early_exit.c)
target_link_libraries(early_exit PRIVATE onelock PkgConfig::CRYPTO Threads::Threads)

# Also used by the benchmark.
add_library(test_servers STATIC support/backend.c support/network.c support/process.c support/redis_server.c
  support/redis_cluster.c support/redis_group.c support/redis_node.c support/redis_sentinel.c
  support/mysql_server.c support/postgres_server.c support/server_process.c support/sql_server.c
  support/mariadb_replication.c support/postgres_replication.c support/relay.c support/sql_replicas.c
  support/memcached_server.c support/zookeeper_server.c support/etcd_cluster.c support/etcd_server.c)
target_compile_definitions(test_servers PUBLIC POSTGRES_BINDIR="${POSTGRES_BINDIR}" PEERS="${ONELOCK_PEERS}")
target_include_directories(test_servers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${source})
target_link_libraries(test_servers PUBLIC onelock PkgConfig::CMOCKA PkgConfig::HIREDIS Threads::Threads
  PkgConfig::MARIADB PkgConfig::LIBPQ onelock_lock_name onelock_lock_key)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl)
target_link_libraries(test_servers PUBLIC onelock_etcd_client PkgConfig::CURL)

add_library(test_stage STATIC support/checkup.c support/exits.c support/load.c support/locks.c support/puppet.c support/stage.c)
target_compile_definitions(test_stage PRIVATE ACTOR_PATH="$<TARGET_FILE:actor>" EARLY_EXIT_PATH="$<TARGET_FILE:early_exit>")
target_link_libraries(test_stage PUBLIC test_servers)
add_dependencies(test_stage actor early_exit)

add_executable(units unit/units.c ${source}/core/claim_timing.c)
target_link_libraries(units PRIVATE test_servers onelock_base)
add_test(NAME units COMMAND units)

add_executable(sql_names unit/sql_names.c)
target_link_libraries(sql_names PRIVATE test_servers)
add_test(NAME sql_names COMMAND sql_names)

add_executable(properties properties/etcd_keys.c properties/keys.c properties/main.c properties/meeting.c
  properties/texts.c ${source}/stores/memcached/items.c ${source}/stores/redis/keys.c ${source}/stores/zookeeper/nodes.c)
target_include_directories(properties SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(properties PRIVATE test_servers onelock_base PkgConfig::CRYPTO)
add_test(NAME properties COMMAND properties)

# Adds the test SUITE.STORE for each store. Those on servers that Debian lacks are left to `make test-peers`.
function(add_suite suite program)
  foreach(store IN LISTS ARGN)
    add_test(NAME ${suite}.${store} COMMAND ${program} ${store})
    if(store MATCHES "^(mysql|valkey)")
      set_tests_properties(${suite}.${store} PROPERTIES LABELS peers)
    endif()
  endforeach()
endfunction()

add_executable(conformance conformance/callbacks.c conformance/losses.c
                           conformance/exclusion.c conformance/guest.c conformance/leases.c conformance/looking.c
                           conformance/network.c conformance/once.c conformance/once_steps.c
                           conformance/several.c conformance/sharing.c conformance/waiting.c)
target_link_libraries(conformance PRIVATE test_stage)
set(sql_stores mariadb mariadb-table postgres postgres-table pgbouncer-table mysql mysql-table)
add_suite(conformance conformance memory file redis redis-cluster valkey valkey-cluster ${sql_stores}
          zookeeper etcd memcached)

function(add_store_tests store)
  add_executable(${store}_tests ${ARGN})
  target_link_libraries(${store}_tests PRIVATE test_stage)
  add_test(NAME store.${store} COMMAND ${store}_tests ${store})
endfunction()
add_executable(file_tests stores/file.c stores/file_crowd.c)
target_link_libraries(file_tests PRIVATE test_stage)
add_test(NAME store.file COMMAND file_tests file "!(the_most_*)")
add_test(NAME store.file-limit COMMAND file_tests file "the_most_*")
set_tests_properties(store.file-limit PROPERTIES LABELS long)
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
                                 transaction/stores.c)
target_compile_definitions(transaction_tests PRIVATE BIN_DIRECTORY="${PROJECT_BINARY_DIR}/bin")
target_link_libraries(transaction_tests PRIVATE test_stage onelock::mysql onelock::postgres)
add_dependencies(transaction_tests loan_application_mysql loan_application_postgres)
add_suite(transaction transaction_tests mariadb postgres mysql)
add_test(NAME transaction.postgres17 COMMAND transaction_tests postgres "*timeout*")
set_tests_properties(transaction.postgres17 PROPERTIES LABELS peers
                     ENVIRONMENT POSTGRES_BINDIR=${ONELOCK_PEERS}/postgres/bin)

add_executable(sql_tests stores/sql_access.c stores/sql_command.c stores/sql_methods.c stores/sql_mysql.c
                         stores/sql_native.c stores/sql_postgres.c stores/sql_table.c
                         stores/sql_cases.c stores/sql_doctor.c stores/sql_poolers.c stores/sql_primary.c
                         stores/sql_scarcity.c stores/sql_schemas.c stores/sql_settings.c)
target_compile_definitions(sql_tests PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(sql_tests PRIVATE test_stage)
add_dependencies(sql_tests onelock_command)
add_suite(store sql_tests ${sql_stores})
include(stores/sql.cmake)

include(jobs/jobs.cmake)
include(clients/clients.cmake)

add_library(pretend_nfs MODULE support/pretend_nfs.c)
add_library(pretend_sqlite MODULE support/pretend_sqlite.c)
target_link_libraries(pretend_sqlite PRIVATE PkgConfig::SQLITE)
set_target_properties(pretend_nfs pretend_sqlite PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(add_outside_tests name)
  add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${name}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "ONELOCK_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()
foreach(name usage completion run once stopping terminal examples jobs doctor docs)
  add_outside_tests(${name})
endforeach()
foreach(name file_containers file_limits file_full_disk)
  add_outside_tests(${name})
endforeach()
set_tests_properties(file_full_disk PROPERTIES LABELS long)
if(NOT ONELOCK_SANITIZE)
  add_outside_tests(install)
endif()
include(python/tests.cmake)

# The command's tests above run on file:// and Redis. Those of faults run on the other stores too.
add_executable(serve support/serve.c)
target_link_libraries(serve PRIVATE test_servers)
set(fault_tests "stops_the_group or past_the_lease or signalled_waiter or gets_the_signal or at_the_hand_over")
foreach(store mariadb mariadb-table postgres postgres-table zookeeper etcd memcached)
  add_test(NAME command.${store} COMMAND serve ${store} ${PYTEST} -q -p no:cacheprovider -k ${fault_tests}
           test_run.py test_stopping.py test_terminal.py WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(command.${store} PROPERTIES
                       ENVIRONMENT "ONELOCK_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()

include(release/release.cmake)

# What would take `make test` past ten minutes on two cores is left to `make test-long`.
get_property(all_tests DIRECTORY PROPERTY TESTS)
foreach(test IN LISTS all_tests)
  if(test MATCHES "^(install|python.pip|torture\\..*|command\\..*|allocation.(mariadb.*|postgres|zookeeper|etcd))$")
    set_property(TEST ${test} APPEND PROPERTY LABELS long)
  endif()
endforeach()
