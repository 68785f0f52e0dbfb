add_store_tests(zookeeper stores/zookeeper.c stores/zookeeper_access.c stores/zookeeper_formats.c
                stores/zookeeper_peer.c stores/zookeeper_sessions.c ${source}/stores/zookeeper/nodes.c
                ${source}/stores/zookeeper/status.c)
target_include_directories(zookeeper_tests SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(zookeeper_tests PRIVATE zookeeper_client onelock_base)

add_store_tests(zookeeper-cluster stores/zookeeper_failover.c)
