pkg_check_modules(XXHASH libxxhash>=0.8)
if(NOT XXHASH_FOUND)
  message(FATAL_ERROR "onelock needs xxhash.h: install libxxhash-dev")
endif()

# Linked into the library and into each driver's module.
add_library(onelock_base STATIC
  base/error.c base/exit_guard.c base/net.c base/private_fd.c base/thread.c base/thread_pool.c base/timer_heap.c base/url.c base/use_count.c)
target_include_directories(onelock_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onelock_base PUBLIC Threads::Threads)

add_library(onelock SHARED
  core/acquire.c core/arguments.c core/canceller.c core/store_choice.c core/claim.c core/claim_state.c core/close.c
  core/duration.c core/checkup.c
  core/events.c core/requests.c core/inspect.c core/timer_thread.c core/loader.c core/lock.c core/status_names.c core/notifications.c
  core/open.c core/release.c core/renew.c core/report.c core/claim_timing.c core/shard.c core/key_ref.c core/store.c
  core/records.c core/lock_rows.c core/loss_notice.c
  core/acquisition.c recipes/with_lock.c
  recipes/once/call.c recipes/once/group.c recipes/once/once.c recipes/once/result.c recipes/once/wait.c
  recipes/once/winner.c
  stores/file/bell.c stores/file/directory.c stores/file/discovery.c stores/file/entry.c stores/file/examine.c
  stores/file/file.c stores/file/file_system.c stores/file/host.c stores/file/inspect.c stores/file/overflow.c
  stores/file/queue.c stores/file/records.c stores/file/shelf.c stores/file/space.c stores/file/survey.c
  stores/file/table.c
  stores/file/jobs.c stores/memory/memory.c stores/sql/query.c
  jobs/add.c jobs/connection.c jobs/attempt.c jobs/dispatcher.c jobs/handler.c jobs/manage.c jobs/plan.c jobs/queue.c jobs/round.c jobs/run.c
  jobs/tidy.c)
add_library(onelock::onelock ALIAS onelock)
target_include_directories(onelock
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(onelock SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(onelock PRIVATE MODULE_DIRECTORY="${ONELOCK_MODULE_DIRECTORY}")
target_compile_options(onelock PRIVATE -fno-semantic-interposition $<$<NOT:$<CONFIG:Debug>>:-O3>)
target_compile_options(onelock PRIVATE $<$<BOOL:${ONELOCK_ASSERTIONS}>:-UNDEBUG>)
target_link_libraries(onelock PRIVATE onelock_base ${CMAKE_DL_LIBS})
# nodelete: its threads and fork handlers may outlive a dlclose.
set(exported_names "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
target_link_options(onelock PRIVATE ${exported_names} "LINKER:-Bsymbolic-functions")
set_target_properties(onelock PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                         C_VISIBILITY_PRESET default)

# An uncontended lock passes through many small files.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_optimise_together)
if(can_optimise_together AND NOT ONELOCK_SANITIZE)
  set_target_properties(onelock PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# It exists even if every driver is left out, so that its absence means that the library was moved.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${ONELOCK_MODULE_DIRECTORY})
install(DIRECTORY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${ONELOCK_MODULE_DIRECTORY})

# For the modules that may use TLS. A file that only has constructors is not taken from an archive.
add_library(onelock_openssl_exit INTERFACE)
target_sources(onelock_openssl_exit INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/base/openssl_exit.c)

function(onelock_add_driver name)
  add_library(onelock_${name} MODULE ${ARGN})
  target_link_libraries(onelock_${name} PRIVATE onelock_base)
  target_link_options(onelock_${name} PRIVATE ${exported_names})
  set_target_properties(onelock_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${ONELOCK_MODULE_DIRECTORY})
  add_dependencies(onelock onelock_${name})
  install(TARGETS onelock_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${ONELOCK_MODULE_DIRECTORY})
endfunction()

add_subdirectory(stores/wire)
add_subdirectory(stores/redis)
add_subdirectory(stores/etcd)
pkg_check_modules(CRYPTO IMPORTED_TARGET GLOBAL libcrypto)
include(${PROJECT_SOURCE_DIR}/cmake/EmbedSql.cmake)
add_subdirectory(stores/sql)
add_subdirectory(stores/sqlite)
add_subdirectory(stores/mysql)
add_subdirectory(stores/postgres)
add_subdirectory(stores/memcached)
add_subdirectory(stores/zookeeper)
add_subdirectory(transaction)
if(ONELOCK_BUILD_COMMAND)
  add_subdirectory(cli)
endif()
