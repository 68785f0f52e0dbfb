# The C twin of the programs in peers/, and what drives them all. The benchmark uses both too.
set(twin ${PROJECT_SOURCE_DIR}/peers/c)
add_executable(twin ${twin}/main.c ${twin}/memcached.c ${twin}/mysql.c ${twin}/onelock.c ${twin}/postgres.c
                    ${twin}/redis.c ${twin}/zookeeper.c)
target_link_libraries(twin PRIVATE onelock PkgConfig::HIREDIS PkgConfig::MARIADB PkgConfig::LIBPQ zookeeper_client
                                   Threads::Threads)

add_library(test_peers STATIC support/peer.c)
target_compile_definitions(test_peers PRIVATE TWIN_PATH="$<TARGET_FILE:twin>")
target_link_libraries(test_peers PUBLIC test_stage)
add_dependencies(test_peers twin)
