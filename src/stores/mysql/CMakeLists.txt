pkg_check_modules(MARIADB IMPORTED_TARGET GLOBAL libmariadb>=3.1)
if(NOT MARIADB_FOUND OR NOT CRYPTO_FOUND)
  message(STATUS "Leaving out mysql://, which needs libmariadb-dev and libssl-dev")
  return()
endif()

add_library(onelock_lock_name STATIC lock_name.c)
target_link_libraries(onelock_lock_name PUBLIC onelock_base PRIVATE PkgConfig::CRYPTO)
