# The slower cases of the SQL stores.
add_executable(sql_failover_tests stores/sql_cases.c stores/sql_failover.c)
target_link_libraries(sql_failover_tests PRIVATE test_harness)
add_suite(failover sql_failover_tests LONG mariadb-pair mariadb-pair-table postgres-pair postgres-pair-table)

add_executable(sql_crowd_tests stores/sql_cases.c stores/sql_scale.c stores/sql_waiting.c)
target_compile_definitions(sql_crowd_tests PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(sql_crowd_tests PRIVATE test_harness)
add_dependencies(sql_crowd_tests onelock_command)
add_suite(crowds sql_crowd_tests LONG mariadb mariadb-table postgres postgres-table)
# Each PostgreSQL backend starts a session, and Linux may share the CPU by session. A hundred busy backends then leave
# other tests too little to meet their timeouts.
set_tests_properties(crowds.postgres crowds.postgres-table PROPERTIES RUN_SERIAL ON)

add_labelled_test(store.postgres17 LABEL peers ENVIRONMENT POSTGRES_BINDIR=${ONELOCK_PEERS}/postgres/bin
                  COMMAND sql_tests postgres)
