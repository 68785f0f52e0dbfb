# Turns a database's .sql files into a C file with `sql_statements` and `sql_schema`. The files are plain SQL, with:
#   -- name: take          Starts the statement SQL_TAKE, which ends at the next such line.
#   -- define now: TEXT    Defines a macro for all files of that database. Comment lines with five spaces continue it.
#   {now}                  Uses the macro.
#   $1 to $10              The statement's values, which src/driver/sql_query.h lists.
# Comment lines are not sent to the server. `sql_schema` is schema.sql without its name lines.
# The build directory also gets statements.sql, with the macros expanded, to paste into an SQL prompt.
function(onelock_c_string text result)
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(${result} "\"${escaped}\"" PARENT_SCOPE)
endfunction()

function(onelock_expand_sql_macros text result)
  string(REGEX REPLACE "\n--     +" " " text "${text}")
  while(text MATCHES "-- define ([a-z_]+): ?([^\n]*)\n")
    string(REPLACE "${CMAKE_MATCH_0}" "" text "${text}")
    string(REPLACE "{${CMAKE_MATCH_1}}" "${CMAKE_MATCH_2}" text "${text}")
  endwhile()
  if(text MATCHES "{[a-z_]+}")
    message(FATAL_ERROR "The SQL macro ${CMAKE_MATCH_0} is not defined in ${CMAKE_CURRENT_SOURCE_DIR}/sql")
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Reads sql/*.sql of the current directory, and the job statements that all databases share.
function(onelock_embed_sql output)
  file(GLOB sources CONFIGURE_DEPENDS sql/*.sql)
  set(rest "")
  foreach(source IN LISTS sources ITEMS ${PROJECT_SOURCE_DIR}/src/driver/jobs.sql
                                        ${PROJECT_SOURCE_DIR}/src/driver/job_keys.sql)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    string(APPEND rest "\n${text}")
  endforeach()
  onelock_expand_sql_macros("${rest}" rest)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/statements.sql "${rest}")

  set(code "#include \"driver/sql_query.h\"\nconst char *const sql_statements[SQL_STATEMENT_COUNT] = {\n")
  while(rest MATCHES "-- name: ([a-z_]+)(\n.*)")
    string(TOUPPER ${CMAKE_MATCH_1} name)
    set(rest "${CMAKE_MATCH_2}")
    string(FIND "${rest}" "-- name: " end)
    string(SUBSTRING "${rest}" 0 ${end} text)
    string(REGEX REPLACE "\n *--[^\n]*" "" text "${text}")
    string(REGEX REPLACE "\n *" " " text "${text}")
    string(REGEX REPLACE "^ +|[; ]+$" "" text "${text}")
    onelock_c_string("${text}" literal)
    string(APPEND code "    [SQL_${name}] = ${literal},\n")
  endwhile()
  file(READ sql/schema.sql schema)
  string(REGEX REPLACE "-- name: [a-z_]+\n" "" schema "${schema}")
  onelock_c_string("${schema}" literal)
  file(CONFIGURE OUTPUT ${output} CONTENT "${code}};\nconst char sql_schema[] = ${literal};\n" @ONLY)
endfunction()
