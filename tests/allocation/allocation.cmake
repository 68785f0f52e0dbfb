add_executable(allocation allocation/cases.c allocation/famine.c)
target_compile_definitions(allocation PRIVATE LIBRARY_DIRECTORY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/")
set_source_files_properties(allocation/famine.c PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin;-U_FORTIFY_SOURCE")
target_link_libraries(allocation PRIVATE test_stage ${CMAKE_DL_LIBS})
# The two SQL stores cover both dialects and both methods.
add_suite(allocation allocation memory file redis redis-cluster mariadb-table postgres zookeeper etcd memcached)
