find_path(ZOOKEEPER_INCLUDE_DIR zookeeper/zookeeper.h)
find_library(ZOOKEEPER_LIBRARY zookeeper_mt)
if(ZOOKEEPER_INCLUDE_DIR)
  file(STRINGS ${ZOOKEEPER_INCLUDE_DIR}/zookeeper/zookeeper.h is_recent REGEX zoo_set_servers_resolution_delay)
endif()
if(NOT ZOOKEEPER_LIBRARY OR NOT is_recent)
  message(STATUS "Leaving out zookeeper://, which needs libzookeeper-mt-dev 3.7 or later")
  return()
endif()

add_library(zookeeper_client INTERFACE)
target_include_directories(zookeeper_client SYSTEM INTERFACE ${ZOOKEEPER_INCLUDE_DIR})
target_compile_definitions(zookeeper_client INTERFACE THREADED)
target_link_libraries(zookeeper_client INTERFACE ${ZOOKEEPER_LIBRARY})

onelock_add_driver(zookeeper checkup.c connection.c driver.c ensemble.c entries.c errors.c four_letter.c inspect.c
                   layout.c listener.c locks.c pipeline.c records.c request_size.c session.c settings.c take.c)
target_include_directories(onelock_zookeeper SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(onelock_zookeeper PRIVATE zookeeper_client)
