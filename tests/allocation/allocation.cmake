add_executable(allocation allocation/cases.c faults/allocation_failure.c)
target_compile_definitions(allocation PRIVATE LIBRARY_DIRECTORY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/")
set_source_files_properties(faults/allocation_failure.c PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin;-U_FORTIFY_SOURCE")
target_link_libraries(allocation PRIVATE test_harness ${CMAKE_DL_LIBS})
add_suite(allocation allocation memory file redis redis-cluster memcached LONG mariadb-table zookeeper etcd)
# Every round connects anew, which is slow here, so these run what mariadb-table does not share with them.
add_labelled_test(allocation.postgres LABEL long COMMAND allocation postgres holding_*)
add_labelled_test(allocation.mariadb LABEL long COMMAND allocation mariadb handing_*)

add_executable(system_limits allocation/system_limits.c)
target_link_libraries(system_limits PRIVATE test_harness ${CMAKE_DL_LIBS})
add_suite(system_limits system_limits memory file redis
          LONG redis-cluster mariadb mariadb-table postgres postgres-table zookeeper etcd memcached)
