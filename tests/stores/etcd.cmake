add_store_tests(etcd stores/etcd.c stores/etcd_access.c stores/etcd_cases.c stores/etcd_examine.c
                stores/etcd_failover.c stores/etcd_formats.c stores/etcd_peers.c)
target_compile_definitions(etcd_tests PRIVATE MODULE_PATH="$<TARGET_FILE:onelock_etcd>")
target_link_libraries(etcd_tests PRIVATE ${CMAKE_DL_LIBS})
