-- The rows that name the holders and waiters of native locks. native_method/descriptions.c explains them.

-- define is_open: (connection_id, encode(handle, 'escape'))
--     IN (SELECT pid, right(application_name, 32) FROM pg_stat_get_activity(NULL) WHERE application_name IS NOT NULL)
-- define has_lock: (connection_id, lock_key) IN (SELECT pid, classid::bigint << 32 | objid::bigint FROM pg_lock_status()
--     WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND pid IS NOT NULL)
-- define is_waiting: token = 0 AND {is_open} AND NOT {has_lock}

-- name: begin_claims
BEGIN ISOLATION LEVEL READ COMMITTED;

-- name: commit_claims
COMMIT;

-- name: put_claim
INSERT INTO onelock_claims_v1 VALUES ($1, $2, $3, $4, $5, $6, {now_us} - $7, $8)
    ON CONFLICT (handle, claim) DO UPDATE SET connection_id = $5, token = $6;

-- name: delete_claim
DELETE FROM onelock_claims_v1 WHERE handle = $1 AND claim = $2;

-- name: delete_dead_claims
-- Only the rows that this statement read are deleted, and none that got a new connection meanwhile.
DELETE FROM onelock_claims_v1
 WHERE ctid = ANY (ARRAY(SELECT ctid FROM onelock_claims_v1 WHERE NOT {is_open}));

-- name: list_native_holds
SELECT name, holder, connection_id, token,
       (SELECT count(*) FROM onelock_claims_v1 WHERE name = hold.name AND {is_waiting})
  FROM onelock_claims_v1 AS hold
 WHERE name BETWEEN $1 AND $2 AND {is_open} AND {has_lock} AND {check_primary}
 ORDER BY name, token DESC LIMIT $3;

-- name: list_native_waits
SELECT holder, connection_id, since_us FROM onelock_claims_v1 WHERE name = $1 AND {is_waiting};
