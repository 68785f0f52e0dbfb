# Redis's own cases: on one server, and on the groups of support/redis_group.h.
add_library(redis_account STATIC stores/redis_account.c)
target_compile_definitions(redis_account PRIVATE PAGE_PATH="${PROJECT_SOURCE_DIR}/docs/stores/redis.md")
target_link_libraries(redis_account PUBLIC test_stage onelock_base)

add_executable(redis_tests stores/redis.c stores/redis_access.c stores/redis_texts.c stores/redis_tls.c
                           ${source}/stores/redis/keys.c ${source}/stores/redis/texts.c)
target_link_libraries(redis_tests PRIVATE redis_account)
add_suite(store redis_tests redis valkey)

add_executable(redis_group_tests stores/redis_cluster.c stores/redis_failover.c stores/redis_sentinel.c)
target_link_libraries(redis_group_tests PRIVATE redis_account)
add_suite(store redis_group_tests redis-replicated redis-sentinel valkey-replicated valkey-sentinel)
