add_executable(sql_logins clients/logins.c)
target_link_libraries(sql_logins PRIVATE onelock Threads::Threads)

add_executable(sql_client_tests clients/addresses.c clients/errors.c clients/names.c clients/second_server.c
  clients/tls.c clients/two_servers.c jobs/fixture.c transaction/client.c)
target_link_libraries(sql_client_tests PRIVATE test_harness onelock::mysql onelock::postgres PkgConfig::SQLITE
  ${CMAKE_DL_LIBS})
target_compile_definitions(sql_client_tests PRIVATE LOGINS_PATH="$<TARGET_FILE:sql_logins>")
add_dependencies(sql_client_tests sql_logins)
add_suite(clients sql_client_tests LONG mariadb postgres PEERS mysql)
