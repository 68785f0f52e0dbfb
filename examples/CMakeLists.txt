if(NOT TARGET PkgConfig::SQLITE)
  message(FATAL_ERROR "The examples need libsqlite3-dev")
endif()

add_executable(join_team join_team/main.c join_team/race.c join_team/teams.c)
target_link_libraries(join_team PRIVATE onelock PkgConfig::SQLITE Threads::Threads)

add_executable(register_account register_account.c)
target_link_libraries(register_account PRIVATE onelock PkgConfig::SQLITE Threads::Threads)

add_executable(fenced_write fenced_write.c)
target_link_libraries(fenced_write PRIVATE onelock PkgConfig::SQLITE)

foreach(name first_lock event_loop dispatcher)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE onelock)
endforeach()

foreach(database mysql postgres)
  if(TARGET onelock::${database})
    add_executable(loan_application_${database} loan_application/main.c loan_application/${database}.c)
    target_link_libraries(loan_application_${database} PRIVATE onelock::${database} Threads::Threads)
  endif()
endforeach()
