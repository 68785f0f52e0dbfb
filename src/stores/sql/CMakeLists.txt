# What the mysql and postgres modules share. Each adds its dialect.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(onelock_sql OBJECT ${sources})
target_link_libraries(onelock_sql PUBLIC onelock_base)
