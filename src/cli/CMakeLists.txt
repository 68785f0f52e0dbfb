pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
if(NOT JANSSON_FOUND)
  message(FATAL_ERROR "The onelock command needs libjansson-dev; -DONELOCK_BUILD_COMMAND=OFF leaves it out")
endif()

add_executable(onelock_command
  command.c doctor/report.c doctor/trials.c guardian.c help.c keys.c look.c main.c once.c options.c output.c run.c say.c signals.c stop.c
  supervise.c tables.c terminal.c waiting.c jobs/add.c jobs/manage.c jobs/processes.c jobs/work.c)
target_include_directories(onelock_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(onelock_command PRIVATE onelock PkgConfig::JANSSON Threads::Threads)
set_target_properties(onelock_command PROPERTIES OUTPUT_NAME onelock)
