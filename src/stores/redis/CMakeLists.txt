pkg_check_modules(HIREDIS IMPORTED_TARGET GLOBAL hiredis>=0.14)
if(NOT HIREDIS_FOUND)
  message(STATUS "Leaving out redis://, which needs libhiredis-dev")
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/EmbedLua.cmake)
onelock_embed_lua(${CMAKE_CURRENT_BINARY_DIR}/scripts.c ${CMAKE_CURRENT_SOURCE_DIR}/lua
                  take renew release inspect break get put forget)
onelock_add_driver(redis batch.c connection.c inspect.c keys.c pipeline.c records.c redis.c server.c subscriber.c
                   ${CMAKE_CURRENT_BINARY_DIR}/scripts.c)
target_link_libraries(onelock_redis PRIVATE PkgConfig::HIREDIS)
