pkg_check_modules(MARIADB IMPORTED_TARGET GLOBAL libmariadb>=3.1)
pkg_check_modules(LIBSSL IMPORTED_TARGET libssl)
if(NOT MARIADB_FOUND OR NOT CRYPTO_FOUND OR NOT LIBSSL_FOUND)
  message(STATUS "Leaving out mysql://, which needs libmariadb-dev and libssl-dev")
  return()
endif()

add_library(onelock_lock_name STATIC layout.c)
target_link_libraries(onelock_lock_name PUBLIC onelock_hash)
add_library(onelock_mysql_step STATIC user_step.c)
target_link_libraries(onelock_mysql_step PUBLIC onelock_base PRIVATE PkgConfig::MARIADB)

onelock_embed_sql(${CMAKE_CURRENT_BINARY_DIR}/statements.c)
onelock_add_driver(mysql connection.c errors.c query.c script_text.c settings.c tls.c
                   ${CMAKE_CURRENT_BINARY_DIR}/statements.c)
target_link_libraries(onelock_mysql PRIVATE onelock_sql onelock_openssl_exit onelock_lock_name onelock_mysql_step
                      PkgConfig::MARIADB PkgConfig::CRYPTO PkgConfig::LIBSSL)
