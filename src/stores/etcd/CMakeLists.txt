pkg_check_modules(NGHTTP2 IMPORTED_TARGET GLOBAL libnghttp2>=1.43)
pkg_check_modules(PROTOBUF_C IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c)
if(NOT NGHTTP2_FOUND OR NOT TARGET onelock_stream_tls OR NOT PROTOBUF_C_FOUND OR NOT PROTOC_C)
  message(STATUS
    "Leaving out etcd://, which needs libnghttp2-dev, libssl-dev, libprotobuf-c-dev and protobuf-c-compiler")
  return()
endif()

add_custom_command(OUTPUT rpc.pb-c.c rpc.pb-c.h DEPENDS rpc.proto
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR} rpc.proto)

# The tests use these too.
add_library(onelock_etcd_client STATIC client.c connection.c errors.c layout.c members.c settings.c txn.c rpc.pb-c.c)
target_include_directories(onelock_etcd_client SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(onelock_etcd_client PUBLIC onelock_stream_tls PkgConfig::NGHTTP2 PkgConfig::PROTOBUF_C)

onelock_add_driver(etcd batch.c checkup.c detach.c driver.c inspect.c lease.c listener.c locks.c records.c)
target_link_libraries(onelock_etcd PRIVATE onelock_openssl_exit onelock_etcd_client)
