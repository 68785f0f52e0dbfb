add_store_tests(etcd stores/etcd.c stores/etcd_access.c stores/etcd_cases.c stores/etcd_examine.c
                stores/etcd_failover.c stores/etcd_formats.c stores/etcd_members.c stores/etcd_peers.c)

add_executable(etcd_long_tests stores/etcd_cases.c stores/etcd_limits.c stores/etcd_proxy.c)
target_link_libraries(etcd_long_tests PRIVATE test_stage)
add_test(NAME store.etcd-long COMMAND etcd_long_tests etcd)
set_tests_properties(store.etcd-long PROPERTIES LABELS long)
