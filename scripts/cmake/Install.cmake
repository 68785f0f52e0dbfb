# Everything installed finds the rest by relative paths, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/onelock)

install(TARGETS onelock EXPORT onelock)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT onelock NAMESPACE onelock:: FILE onelock-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(onelock-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/onelock-config-version.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH PC_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(scripts/cmake/onelock.pc.in onelock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onelock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES docs/man/onelock.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES LICENSE TYPE DOC)
if(TARGET onelock_command)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(onelock_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS onelock_command)
  install(FILES src/cli/completion.bash RENAME onelock
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES docs/man/onelock.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
