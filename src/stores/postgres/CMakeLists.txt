pkg_check_modules(LIBPQ IMPORTED_TARGET GLOBAL libpq>=12)
if(NOT LIBPQ_FOUND OR NOT CRYPTO_FOUND)
  message(STATUS "Leaving out postgres://, which needs libpq-dev and libssl-dev")
  return()
endif()

add_library(onelock_lock_key STATIC lock_key.c)
target_link_libraries(onelock_lock_key PUBLIC onelock_base PRIVATE PkgConfig::CRYPTO)
