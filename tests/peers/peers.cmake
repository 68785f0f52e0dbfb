# The C twin of the programs in tests/peers/clients/, and what drives them all. The benchmark uses both too.
set(twin ${PROJECT_SOURCE_DIR}/tests/peers/clients/c)
add_executable(twin ${twin}/main.c ${twin}/memcached.c ${twin}/mysql.c ${twin}/onelock.c ${twin}/postgres.c
                    ${twin}/queue.c ${twin}/redis.c ${twin}/sqlite.c ${twin}/zookeeper.c)
target_link_libraries(twin PRIVATE onelock PkgConfig::HIREDIS PkgConfig::MARIADB PkgConfig::LIBPQ zookeeper_client
                                   PkgConfig::SQLITE Threads::Threads)

add_library(test_peers STATIC harness/peer.c)
target_compile_definitions(test_peers PRIVATE TWIN_PATH="$<TARGET_FILE:twin>"
                                              PYTHON_PACKAGES="${PROJECT_BINARY_DIR}/python")
target_link_libraries(test_peers PUBLIC test_harness)
add_dependencies(test_peers twin onelock_python)

add_library(peer_cases OBJECT peers/locks.c)
target_compile_definitions(peer_cases PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(peer_cases PUBLIC test_peers)
add_dependencies(peer_cases onelock_command)

add_executable(peer_tests)
target_link_libraries(peer_tests PRIVATE peer_cases)
add_executable(redis_peer_tests peers/redis.c)
target_link_libraries(redis_peer_tests PRIVATE peer_cases)

add_suite(peers peer_tests PEERS zookeeper etcd mariadb mysql)
add_suite(peers redis_peer_tests PEERS redis redis-cluster)

# Debian has etcdctl, so its cases are among etcd's own.
add_labelled_test(peers.etcdctl LABEL peers COMMAND etcd_tests etcd *etcdctl*)
