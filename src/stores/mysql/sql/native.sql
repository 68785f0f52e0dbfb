-- SYSDATE, unlike NOW, is read when it is reached: after the grant.
-- define CLOCK_US TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', SYSDATE(6))

-- name: identify
-- From MariaDB 12 the variable is a word.
SELECT CONNECTION_ID(), CONCAT(@@global.read_only) NOT IN ('0', 'OFF');

-- name: native_session
-- MariaDB alone reads the first of the marked comments, and MySQL the second.
SET SESSION wait_timeout = CAST(CEILING($1 / 1000) AS UNSIGNED), time_zone = '+00:00', autocommit = 1
    /*M! , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */;
-- Two locks mark the connection as onelock's and as this handle's. No key has a name of their form.
SELECT GET_LOCK(CONCAT('onelock:1:', LPAD(CONNECTION_ID(), 54, '0')), 0)
   AND GET_LOCK(CONCAT('onelock:1:', $2, LPAD(CONNECTION_ID(), 22, '0')), 0)
   AND SYSDATE(6) <> NOW(6);

-- name: try_lock
SELECT CASE GET_LOCK($1, 0) WHEN 1 THEN CLOCK_US WHEN 0 THEN 0 END t;

-- name: wait_lock
SELECT IF(GET_LOCK($1, 31536000), CLOCK_US, 0) t;

-- name: unlock
SELECT RELEASE_LOCK($1) r;

-- name: ping
SELECT CONNECTION_ID();

-- name: holder
-- A waiter is known by the text of its wait_lock.
SELECT id IS NOT NULL, id, IS_USED_LOCK(CONCAT('onelock:1:', LPAD(COALESCE(id, 0), 54, '0'))) = id,
       (SELECT COUNT(*) FROM information_schema.PROCESSLIST
         WHERE STATE = 'User lock' AND INSTR(INFO, CONCAT('(X''', LOWER(HEX($1)), ''',')) > 0)
  FROM (SELECT IS_USED_LOCK($1) AS id LIMIT 1) AS holder;

-- name: is_ours
SELECT IS_USED_LOCK(CONCAT('onelock:1:', $2, LPAD($1, 22, '0'))) = $1;

-- name: is_connected
SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID = $1;

-- name: interrupt
KILL QUERY $1;

-- name: terminate
KILL CONNECTION $1;
