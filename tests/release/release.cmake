# The last release, built from the history, against this build. Its programs have no sanitizer's runtime.
if(ONELOCK_SANITIZE)
  return()
endif()
set(release 9060dfa)
set(release_build ${PROJECT_BINARY_DIR}/release-${release})
add_test(NAME release.build COMMAND ${CMAKE_CURRENT_LIST_DIR}/build-release ${release} ${release_build})
set_tests_properties(release.build PROPERTIES LABELS long FIXTURES_SETUP release SKIP_RETURN_CODE 77)

function(add_release_test name label)
  add_test(NAME release.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(release.${name} PROPERTIES LABELS ${label} FIXTURES_REQUIRED release
    SKIP_REGULAR_EXPRESSION "the release has not been built"
    ENVIRONMENT "ONELOCK_BUILD=${PROJECT_BINARY_DIR};ONELOCK_RELEASE=${release_build};PYTHONDONTWRITEBYTECODE=1")
endfunction()
add_release_test(file_table long ${pytest} test_file_release.py)
foreach(store memory file redis redis-cluster redis-sentinel mariadb mariadb-table postgres postgres-table
              pgbouncer-table zookeeper etcd memcached)
  add_release_test(${store} long serve ${store} ${pytest} test_release.py)
endforeach()
foreach(store mysql mysql-table valkey)
  add_release_test(${store} peers serve ${store} ${pytest} test_release.py)
endforeach()
