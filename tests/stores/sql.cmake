# The slower cases of the SQL stores.
add_executable(sql_failover_tests stores/sql_cases.c stores/sql_failover.c)
target_link_libraries(sql_failover_tests PRIVATE test_stage)
foreach(store mariadb-pair mariadb-pair-table postgres-pair postgres-pair-table)
  add_test(NAME failover.${store} COMMAND sql_failover_tests ${store})
  set_tests_properties(failover.${store} PROPERTIES LABELS long)
endforeach()

add_executable(sql_crowd_tests stores/sql_cases.c stores/sql_crowds.c stores/sql_waiting.c)
target_compile_definitions(sql_crowd_tests PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(sql_crowd_tests PRIVATE test_stage)
add_dependencies(sql_crowd_tests onelock_command)
foreach(store mariadb mariadb-table postgres postgres-table)
  add_test(NAME crowds.${store} COMMAND sql_crowd_tests ${store})
  set_tests_properties(crowds.${store} PROPERTIES LABELS long)
endforeach()

add_test(NAME store.postgres17 COMMAND sql_tests postgres)
set_tests_properties(store.postgres17 PROPERTIES LABELS peers ENVIRONMENT POSTGRES_BINDIR=${ONELOCK_PEERS}/postgres/bin)
