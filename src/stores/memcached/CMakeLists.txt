if(NOT CRYPTO_FOUND)
  message(STATUS "Leaving out memcached://, which needs libssl-dev")
  return()
endif()

add_library(onelock_memcached_common OBJECT
  checkup.c connection.c driver.c errors.c inspect.c layout.c locks.c operation.c pool.c records.c reply.c settings.c
  waiters.c)
target_link_libraries(onelock_memcached_common PUBLIC onelock_hash)

onelock_add_driver(memcached)
target_link_libraries(onelock_memcached PRIVATE onelock_memcached_common onelock_stream_plain)

if(NOT TARGET onelock_stream_tls)
  message(STATUS "Leaving out memcacheds://, which needs OpenSSL 3")
  return()
endif()
onelock_add_driver(memcacheds)
target_link_libraries(onelock_memcacheds PRIVATE onelock_memcached_common onelock_stream_tls onelock_openssl_exit)
