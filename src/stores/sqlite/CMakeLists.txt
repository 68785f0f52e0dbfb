pkg_check_modules(SQLITE IMPORTED_TARGET GLOBAL sqlite3>=3.37)
if(NOT SQLITE_FOUND)
  message(STATUS "Leaving out jobs on file://, which need libsqlite3-dev")
  return()
endif()

onelock_embed_sql(${CMAKE_CURRENT_BINARY_DIR}/statements.c)
onelock_add_driver(sqlite driver.c errors.c merge.c query.c ${CMAKE_CURRENT_BINARY_DIR}/statements.c)
target_link_libraries(onelock_sqlite PRIVATE PkgConfig::SQLITE)
