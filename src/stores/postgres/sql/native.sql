-- A statement that starts with EXECUTE is sent as a call of that prepared statement.
-- define CLOCK_US (date_part('epoch', clock_timestamp()) * 1000000)::bigint

-- name: identify
SELECT pg_backend_pid(), pg_is_in_recovery()::int;

-- name: native_session
-- The application name marks the connection as onelock's and as this handle's. Settings that this server is too
-- old for are left out, and only idle_session_timeout is needed.
SELECT count(set_config(name, value, false)) FILTER (WHERE name = 'idle_session_timeout'),
       count(set_config(name, value, false))
  FROM (VALUES ('idle_session_timeout', $1::text),
               ('application_name', ltrim(left(current_setting('application_name'), 20) || ' onelock:1:')
                                    || encode($2, 'escape')),
               ('statement_timeout', '0'),
               ('lock_timeout', '0'),
               ('transaction_timeout', '0'),
               ('client_min_messages', 'error')) AS wanted (name, value)
 WHERE current_setting(name, true) IS NOT NULL;

-- name: native_prepare
PREPARE try_lock (bigint) AS SELECT CASE WHEN pg_try_advisory_lock($1) THEN CLOCK_US ELSE 0 END;
PREPARE unlock (bigint) AS SELECT pg_advisory_unlock($1)::int;
-- So that a waiter that dies leaves the queue. Not every platform can tell.
DO $$ BEGIN
    SET client_connection_check_interval = '1s';
EXCEPTION WHEN invalid_parameter_value THEN
END $$;

-- name: try_lock
EXECUTE try_lock;

-- name: wait_lock
SELECT CLOCK_US FROM pg_advisory_lock($1);

-- name: unlock
EXECUTE unlock;

-- name: ping
SELECT pg_backend_pid();

-- name: holder
SELECT bool_or(granted)::int, min(pid) FILTER (WHERE granted),
       bool_or(granted AND application_name LIKE '%onelock:1:%')::int, count(*) FILTER (WHERE NOT granted)
  FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
 WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
   AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- name: is_ours
SELECT count(*) FROM pg_stat_get_activity($1::int) WHERE application_name LIKE '%:' || encode($2, 'escape');

-- name: is_connected
SELECT count(*) FROM pg_stat_get_activity($1::int);

-- name: interrupt
SELECT pg_cancel_backend($1::int);

-- name: terminate
SELECT pg_terminate_backend($1::int);
