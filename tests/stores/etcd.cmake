add_store_tests(etcd stores/etcd.c stores/etcd_access.c stores/etcd_cases.c stores/etcd_examine.c
                stores/etcd_failover.c stores/etcd_formats.c stores/etcd_members.c stores/etcd_peers.c
                stores/etcd_proxy.c)

add_executable(etcd_limit_tests stores/etcd_cases.c stores/etcd_limits.c)
target_link_libraries(etcd_limit_tests PRIVATE test_stage)
add_test(NAME limits.etcd COMMAND etcd_limit_tests etcd)
set_tests_properties(limits.etcd PROPERTIES LABELS long)
