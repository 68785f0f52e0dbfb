add_store_tests(etcd stores/etcd.c stores/etcd_access.c stores/etcd_fixture.c stores/etcd_checkup.c
                stores/etcd_failover.c stores/etcd_formats.c stores/etcd_members.c stores/etcd_peers.c)

add_executable(etcd_long_tests stores/etcd_fixture.c stores/etcd_limits.c stores/etcd_proxy.c)
target_link_libraries(etcd_long_tests PRIVATE test_harness)
add_labelled_test(store.etcd-long LABEL long COMMAND etcd_long_tests etcd)
