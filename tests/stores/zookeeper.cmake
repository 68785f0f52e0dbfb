add_store_tests(zookeeper stores/zookeeper.c stores/zookeeper_access.c stores/zookeeper_aliases.c
                stores/zookeeper_formats.c stores/zookeeper_hosts.c stores/zookeeper_peer.c
                stores/zookeeper_sessions.c ${source}/stores/zookeeper/layout.c ${source}/stores/zookeeper/four_letter.c)
target_include_directories(zookeeper_tests SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(zookeeper_tests PRIVATE zookeeper_client onelock_base)

add_store_tests(zookeeper-cluster stores/zookeeper_failover.c)

add_executable(zookeeper_long_tests stores/zookeeper_limits.c)
target_compile_definitions(zookeeper_long_tests PRIVATE COMMAND_PATH="$<TARGET_FILE:onelock_command>")
target_link_libraries(zookeeper_long_tests PRIVATE test_harness)
add_dependencies(zookeeper_long_tests onelock_command)
add_labelled_test(store.zookeeper-long LABEL long COMMAND zookeeper_long_tests zookeeper)
