pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
if(NOT JANSSON_FOUND)
  message(FATAL_ERROR "The onelock command needs libjansson-dev; -DONELOCK_BUILD_COMMAND=OFF leaves it out")
endif()

add_executable(onelock_command
  command.c guardian.c help.c look.c main.c once.c options.c output.c run.c say.c signals.c stop.c supervise.c
  tables.c terminal.c waiting.c)
target_link_libraries(onelock_command PRIVATE onelock PkgConfig::JANSSON)
set_target_properties(onelock_command PROPERTIES OUTPUT_NAME onelock)
