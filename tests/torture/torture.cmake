add_executable(torture_client torture/client.c)
target_include_directories(torture_client PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${source})
target_link_libraries(torture_client PRIVATE onelock PkgConfig::CMOCKA Threads::Threads)

add_executable(torture_runner torture/runner.c torture/deployment.c torture/quorum_deployments.c
  torture/redis_deployments.c torture/sql_deployments.c torture/client_process.c)
target_compile_definitions(torture_runner PRIVATE CLIENT_PATH="$<TARGET_FILE:torture_client>")
target_link_libraries(torture_runner PRIVATE test_servers)
add_dependencies(torture_runner torture_client)

# The library finds its drivers beside the path that it was loaded by, so a link to it here finds this one.
set(planted ${CMAKE_CURRENT_BINARY_DIR}/planted)
add_library(torture_planted MODULE torture/planted.c)
target_compile_definitions(torture_planted PRIVATE MODULE_PATH="$<TARGET_FILE:onelock_redis>")
target_link_libraries(torture_planted PRIVATE onelock_base ${CMAKE_DL_LIBS})
set_target_properties(torture_planted PROPERTIES PREFIX "" OUTPUT_NAME redis
                                                 LIBRARY_OUTPUT_DIRECTORY ${planted}/${ONELOCK_MODULE_DIRECTORY})
add_custom_command(TARGET torture_planted POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   $<TARGET_SONAME_FILE:onelock> ${planted}/$<TARGET_SONAME_FILE_NAME:onelock>)

set(torture ${CMAKE_CURRENT_SOURCE_DIR}/torture)
add_labelled_test(torture.checker LABEL long ENVIRONMENT ${pytest_environment}
                  COMMAND ${pytest} ${torture}/test_check.py)

# One of each fault. `make torture` has the other deployments too.
foreach(store memory file redis mariadb-table postgres etcd memcached)
  add_labelled_test(torture.${store} LABEL long
           COMMAND python3 -B ${torture}/run.py ${PROJECT_BINARY_DIR} ${store} --grants 500 --faults 17)
endforeach()
