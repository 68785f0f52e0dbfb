-- name: set_up_session
-- The server gives up on a statement when the client does, and keeps an idle connection for at least a lease.
-- Timeouts are rounded up to seconds with DIV, because / would depend on div_precision_increment.
-- Only MariaDB runs the first of the executable comments, and only MySQL the second.
SET NAMES utf8mb4, SESSION autocommit = 1, completion_type = 'NO_CHAIN',
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00',
    sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1,
    sql_safe_updates = 0, sql_auto_is_null = 0,
    innodb_lock_wait_timeout = ($1 + 999) DIV 1000, lock_wait_timeout = ($1 + 999) DIV 1000,
    wait_timeout = CAST(GREATEST(@@session.wait_timeout, ($3 + 999) DIV 1000) AS UNSIGNED)
    /*M! , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */;
-- This isolation level locks no gaps between keys.
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
-- innodb_read_only changes only with a restart.
SELECT CONNECTION_ID(), {is_read_only} OR @@innodb_read_only;

-- name: rollback
ROLLBACK;

-- name: count_connections
SHOW GLOBAL STATUS LIKE 'Threads_connected';
-- The session's max_user_connections is the account's own, if it has one.
SELECT 'server_limit', @@max_connections UNION ALL SELECT 'account_limit', @@max_user_connections;
SELECT 'account_used', COUNT(*) FROM information_schema.PROCESSLIST
 WHERE @@max_user_connections > 0 AND USER = SUBSTRING_INDEX(USER(), '@', 1);

-- name: begin_creation
SELECT {check_primary};
