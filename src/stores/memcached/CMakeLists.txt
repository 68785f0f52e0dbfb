if(NOT CRYPTO_FOUND)
  message(STATUS "Leaving out memcached://, which needs libssl-dev")
  return()
endif()

onelock_add_driver(memcached errand.c examine.c items.c link.c locks.c look.c memcached.c pool.c records.c reply.c waiters.c)
target_link_libraries(onelock_memcached PRIVATE PkgConfig::CRYPTO)
