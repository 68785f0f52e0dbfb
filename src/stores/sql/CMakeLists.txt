# What the mysql and postgres modules share. Each adds its dialect.
add_library(onelock_sql OBJECT
  dial.c examine.c ghosts.c holds.c jobs.c lane.c listener.c minder.c native.c native_look.c pool.c query.c
  results.c rows.c scan.c session.c settings.c store.c table.c table_look.c turnstile.c waits.c)
target_link_libraries(onelock_sql PUBLIC onelock_base)
