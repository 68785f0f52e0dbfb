-- A statement that starts with EXECUTE is sent as a call of that prepared statement.
-- include primary.sql
-- define CLOCK_US (date_part('epoch', clock_timestamp()) * 1000000)::bigint
-- Not transaction_read_only, which a reload leaves as it is until the transaction ends.
-- define READ_ONLY_SETTING current_setting('default_transaction_read_only')
-- define TRYING SELECT CASE WHEN pg_try_advisory_lock($1) THEN CLOCK_US ELSE 0 END
-- define UNLOCKING SELECT pg_advisory_unlock($1)::int
-- define PINGING SELECT pg_backend_pid(), READ_ONLY_SETTING
-- define IS_SAME_CONNECTION pg_backend_pid() = $2
-- define IS_THE_LOCK locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
--     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())

-- name: native_session
-- The application name marks the connection as onelock's and as this handle's. Settings that this server is too
-- old for are left out, and only idle_session_timeout is needed.
SELECT count(set_config(name, value, false)) FILTER (WHERE name = 'idle_session_timeout'),
       current_setting('max_locks_per_transaction'), count(set_config(name, value, false))
  FROM (VALUES ('idle_session_timeout', $1::text),
               ('application_name', ltrim(left(current_setting('application_name'), 20) || ' onelock:1:')
                                    || encode($2, 'escape')),
               ('statement_timeout', '0'),
               ('lock_timeout', $3::text),
               ('client_min_messages', 'error')) AS wanted (name, value)
 WHERE current_setting(name, true) IS NOT NULL;

-- name: native_prepare
-- The server reports a change of the setting with its next reply, which costs less than a column.
PREPARE try_lock (bigint) AS TRYING;
PREPARE unlock (bigint) AS UNLOCKING;
PREPARE ping AS PINGING;

-- name: prepare_behind_pooler
-- If the pooler changes its mode and moves us to another's connection, nothing is locked or unlocked there.
PREPARE try_lock (bigint, bigint) AS TRYING, READ_ONLY_SETTING WHERE IS_SAME_CONNECTION;
PREPARE unlock (bigint, bigint) AS UNLOCKING, READ_ONLY_SETTING WHERE IS_SAME_CONNECTION;
PREPARE ping AS PINGING;

-- name: prepare_waits
-- So that a waiter that dies leaves the queue. Not every platform can tell.
DO $$ BEGIN
    SET client_connection_check_interval = '1s';
EXCEPTION WHEN invalid_parameter_value THEN
END $$;

-- name: try_lock
EXECUTE try_lock;

-- name: wait_lock
-- The last statement stands apart, because the server reads a changed configuration only between statements.
SELECT FROM set_config('lock_timeout', '0', true);
SELECT FROM pg_advisory_lock($1) WHERE IS_SAME_CONNECTION;
SELECT CASE WHEN NOT was_long OR EXISTS (SELECT FROM pg_stat_get_activity($3::int)
                                          WHERE application_name LIKE '%:' || encode($4, 'escape'))
            THEN CLOCK_US ELSE pg_advisory_unlock($1)::int * 0 END, READ_ONLY_SETTING,
       was_long::int, set_config('idle_session_timeout', CASE WHEN was_long THEN $5 ELSE $6 END::text, false)
  FROM (SELECT date_part('epoch', clock_timestamp() - transaction_timestamp()) * 1000 > $5 AS was_long) AS wait
 WHERE IS_SAME_CONNECTION;

-- name: confirm_grant
SELECT 1, READ_ONLY_SETTING, set_config('idle_session_timeout', $3::text, false) WHERE IS_SAME_CONNECTION;

-- name: unlock
EXECUTE unlock;

-- name: ping
EXECUTE ping;

-- name: count_queued
SELECT count(*) FROM pg_lock_status() WHERE locktype = 'advisory' AND NOT granted;

-- name: count_locks
SELECT count(*) FILTER (WHERE locktype = 'advisory'), count(*) FILTER (WHERE NOT fastpath),
       current_setting('max_locks_per_transaction')::bigint
       * (SELECT sum(current_setting(name)::int)
            FROM unnest('{max_connections, autovacuum_max_workers, max_worker_processes, max_wal_senders,
                          max_prepared_transactions}'::text[]) AS name)
  FROM pg_lock_status();

-- name: holder
SELECT bool_or(granted)::int, min(pid) FILTER (WHERE granted),
       bool_or(granted AND application_name LIKE '%onelock:1:%')::int, count(*) FILTER (WHERE NOT granted)
  FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
 WHERE IS_THE_LOCK AND CHECK_PRIMARY;

-- name: end_holder
SELECT pg_terminate_backend(pid) FROM pg_locks WHERE IS_THE_LOCK AND granted AND pid = $2 AND CHECK_PRIMARY;

-- name: is_ours
SELECT count(*) FROM pg_stat_get_activity($1::int) WHERE application_name LIKE '%:' || encode($2, 'escape');

-- name: is_connected
SELECT count(*) FROM pg_stat_get_activity($1::int);

-- name: interrupt
SELECT pg_cancel_backend($1::int);

-- name: terminate
SELECT pg_terminate_backend($1::int);
