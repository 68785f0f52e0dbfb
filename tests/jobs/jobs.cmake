add_executable(job_worker jobs/worker.c)
target_include_directories(job_worker PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(job_worker PRIVATE onelock)

add_executable(job_tests jobs/adding.c jobs/closing.c jobs/dispatching.c jobs/faults.c jobs/office.c transaction/client.c)
target_compile_definitions(job_tests PRIVATE WORKER_PATH="$<TARGET_FILE:job_worker>")
target_link_libraries(job_tests PRIVATE test_stage onelock::mysql onelock::postgres PkgConfig::SQLITE)
add_dependencies(job_tests job_worker)
add_suite(jobs job_tests file mariadb postgres pgbouncer-table mysql)
