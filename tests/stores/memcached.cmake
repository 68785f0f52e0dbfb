add_store_tests(memcached stores/memcached.c stores/memcached_access.c stores/memcached_formats.c
                stores/memcached_proxies.c stores/memcached_tls.c
                ${source}/stores/memcached/layout.c ${source}/stores/memcached/reply.c)
target_link_libraries(memcached_tests PRIVATE onelock_hash)
