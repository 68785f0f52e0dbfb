# Redis's own cases: on one server, and on the groups of servers/redis_group.h.
add_library(redis_account STATIC stores/redis_account.c)
target_compile_definitions(redis_account PRIVATE PAGE_PATH="${PROJECT_SOURCE_DIR}/docs/stores/redis.md")
target_link_libraries(redis_account PUBLIC test_harness onelock_base)

add_executable(redis_tests stores/redis.c stores/redis_access.c stores/redis_merging.c stores/redis_parsers.c
                           stores/redis_reading.c stores/redis_tls.c ${source}/stores/redis/layout.c
                           ${source}/stores/redis/errors.c)
target_link_libraries(redis_tests PRIVATE redis_account)
add_suite(store redis_tests redis PEERS valkey)

add_executable(redis_deployment_tests stores/redis_checkup.c stores/redis_limits.c stores/redis_majority.c
               stores/redis_roles.c stores/redis_scripts.c ${PROJECT_BINARY_DIR}/src/stores/redis/scripts.c)
target_link_libraries(redis_deployment_tests PRIVATE redis_account)
add_suite(deployment redis_deployment_tests PEERS valkey)
set(slow_cases "all_permits_*|a_minority_*|silent_sentinels_*|the_most_keys_*")
add_test(NAME deployment.redis COMMAND redis_deployment_tests redis "!(${slow_cases})")
add_labelled_test(deployment.redis-long LABEL long COMMAND redis_deployment_tests redis "@(${slow_cases})")

# Redis 6 words its errors differently.
add_labelled_test(deployment.redis6 LABEL peers COMMAND ${CMAKE_COMMAND} -E env PATH=${ONELOCK_PEERS}/redis6/bin
         $<TARGET_FILE:redis_deployment_tests> redis "!(all_permits_*)")

add_executable(redis_group_tests stores/redis_cluster.c stores/redis_failover.c stores/redis_sentinel.c)
target_link_libraries(redis_group_tests PRIVATE redis_account)
add_suite(store redis_group_tests redis-replicated redis-sentinel PEERS valkey-replicated valkey-sentinel)
