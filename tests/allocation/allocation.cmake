add_executable(allocation allocation/cases.c allocation/famine.c)
target_compile_definitions(allocation PRIVATE LIBRARY_DIRECTORY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/")
set_source_files_properties(allocation/famine.c PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin;-U_FORTIFY_SOURCE")
target_link_libraries(allocation PRIVATE test_stage ${CMAKE_DL_LIBS})
add_suite(allocation allocation memory file redis redis-cluster mariadb-table zookeeper etcd memcached)
# Every round connects anew, which is slow here, so these run what mariadb-table does not share with them.
add_test(NAME allocation.postgres COMMAND allocation postgres holding_*)
add_test(NAME allocation.mariadb COMMAND allocation mariadb handing_*)

add_executable(system_limits allocation/system_limits.c)
target_link_libraries(system_limits PRIVATE test_stage ${CMAKE_DL_LIBS})
add_suite(system_limits system_limits memory file redis)
foreach(store redis-cluster mariadb mariadb-table postgres postgres-table zookeeper etcd memcached)
  add_test(NAME system_limits.${store} COMMAND system_limits ${store})
  set_tests_properties(system_limits.${store} PROPERTIES LABELS long)
endforeach()
