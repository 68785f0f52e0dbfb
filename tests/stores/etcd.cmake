add_store_tests(etcd stores/etcd.c stores/etcd_access.c stores/etcd_cases.c stores/etcd_examine.c
                stores/etcd_failover.c stores/etcd_formats.c stores/etcd_peers.c)
