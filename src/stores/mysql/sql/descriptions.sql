-- The rows that name the holders and waiters of native locks. native_method/descriptions.c explains them.

-- set_up_native takes the lock that marks a connection as a handle's.
-- define is_open: (IS_USED_LOCK(CONCAT('onelock:1:', handle, LPAD(connection_id, 22, '0'))) <=> connection_id)
-- define has_lock: (IS_USED_LOCK(lock_key) <=> connection_id)
-- define is_waiting: token = 0 AND {is_open} AND NOT {has_lock}
-- At this isolation level, a write works with any binlog_format.
-- define begin_write: SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: begin_claims
{begin_write};
START TRANSACTION;

-- name: commit_claims
COMMIT;

-- name: put_claim
INSERT INTO onelock_claims_v1 VALUES ($1, $2, $3, $4, $5, $6, IF({check_primary}, {now_us} - $7, 0), $8)
    ON DUPLICATE KEY UPDATE connection_id = $5, token = $6;

-- name: delete_claim
DELETE FROM onelock_claims_v1 WHERE {check_primary} AND handle = $1 AND claim = $2;

-- name: delete_dead_claims
{begin_write};
DELETE FROM onelock_claims_v1 WHERE {check_primary} AND NOT {is_open};

-- name: list_native_holds
SELECT name, holder, connection_id, token,
       (SELECT COUNT(*) FROM onelock_claims_v1 WHERE name = hold.name AND {is_waiting})
  FROM onelock_claims_v1 AS hold
 WHERE {check_primary} AND name BETWEEN $1 AND $2 AND {is_open} AND {has_lock}
 ORDER BY name, token DESC LIMIT $3;

-- name: list_native_waits
SELECT holder, connection_id, since_us FROM onelock_claims_v1 WHERE name = $1 AND {is_waiting};
