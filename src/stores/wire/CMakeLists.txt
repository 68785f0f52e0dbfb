# A module links one of the two, so that only those with TLS pay for loading OpenSSL.
add_library(onelock_wire_plain STATIC plain.c socket.c)
target_link_libraries(onelock_wire_plain PUBLIC onelock_base)

pkg_check_modules(WIRE_TLS IMPORTED_TARGET GLOBAL openssl>=3)
if(WIRE_TLS_FOUND)
  add_library(onelock_wire_tls STATIC socket.c tls.c trust.c)
  target_link_libraries(onelock_wire_tls PUBLIC onelock_base PkgConfig::WIRE_TLS)
endif()
