# The C program of tests/peers/clients/, and the library that drives all of those programs. The benchmark uses both too.
set(c_peer ${PROJECT_SOURCE_DIR}/tests/peers/clients/c)
add_executable(c_peer ${c_peer}/main.c ${c_peer}/memcached.c ${c_peer}/mysql.c ${c_peer}/onelock.c ${c_peer}/postgres.c
                    ${c_peer}/queue.c ${c_peer}/redis.c ${c_peer}/sqlite.c ${c_peer}/zookeeper.c)
target_link_libraries(c_peer PRIVATE onelock PkgConfig::HIREDIS PkgConfig::MARIADB PkgConfig::LIBPQ zookeeper_client
                                   PkgConfig::SQLITE Threads::Threads)

add_library(test_peers STATIC harness/peer.c)
target_compile_definitions(test_peers PRIVATE C_PEER_PATH="$<TARGET_FILE:c_peer>"
                                              PYTHON_PACKAGES="${PROJECT_BINARY_DIR}/python")
target_link_libraries(test_peers PUBLIC test_harness)
add_dependencies(test_peers c_peer onelock_python)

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
