# What the mysql and postgres modules share. Each adds its dialect.
add_library(onelock_sql OBJECT
  budget.c client.c dial.c examine.c ghosts.c holds.c jobs.c lane.c lane_statements.c listener.c minder.c native.c
  native_look.c native_results.c native_take.c pool.c pooler.c results.c rows.c scan.c schema.c session.c
  settings.c store.c table.c table_look.c tables.c waits.c)
target_link_libraries(onelock_sql PUBLIC onelock_base)
