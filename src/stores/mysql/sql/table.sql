-- Each section is sent in one piece, so no row stays locked while a client is stalled.
-- define NOW_US TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(6))
-- define IS_HOLD mode NOT IN ('w', 'e')

-- name: table_session
-- The server gives up on a statement when the client does. This isolation level locks no gaps between keys.
SET SESSION autocommit = 1, completion_type = 'NO_CHAIN', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
    sql_select_limit = 18446744073709551615,
    innodb_lock_wait_timeout = CAST(CEILING($1 / 1000) AS UNSIGNED),
    lock_wait_timeout = CAST(CEILING($1 / 1000) AS UNSIGNED);
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- name: take
START TRANSACTION;
-- The row is locked before the clock is read, so the token is above that of any grant whose row is gone.
INSERT INTO onelock_leases_v1 (name, slot, owner, mode) VALUES ($1, '', $2, $3)
    ON DUPLICATE KEY UPDATE slot = slot;
UPDATE onelock_leases_v1
   SET token = IF(expires_us > NOW_US, token, GREATEST(token + 1, NOW_US)),
       since_us = IF(expires_us > NOW_US, since_us, NOW_US),
       expires_us = NOW_US + $4, owner = $2, mode = $3, permits = 0, host = $5, pid = $6, label = $7
 WHERE name = $1 AND slot = '' AND (owner = $2 OR expires_us <= NOW_US);
DELETE hold FROM onelock_leases_v1 AS hold JOIN onelock_leases_v1 AS ended USING (name, owner)
 WHERE hold.name = $1 AND hold.slot = '' AND ended.slot = $2 AND ended.mode = 'e';
SELECT token FROM onelock_leases_v1 WHERE name = $1 AND slot = '' AND owner = $2;
COMMIT;

-- name: peek
SELECT (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = '' AND owner <> $2) - NOW_US,
       (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = $2) - NOW_US;

-- name: join
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
    VALUES ($1, $2, $2, 'w', NOW_US, NOW_US + $3)
    ON DUPLICATE KEY UPDATE expires_us = NOW_US + $3;
SELECT expires_us - NOW_US FROM onelock_leases_v1 WHERE name = $1 AND slot = '';

-- name: renew
UPDATE onelock_leases_v1 SET expires_us = NOW_US + $3
 WHERE name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;
SELECT owner, token FROM onelock_leases_v1
 WHERE name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;

-- name: release
SELECT owner, token FROM onelock_leases_v1
 WHERE name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;
DELETE FROM onelock_leases_v1 WHERE name IN ($1) AND owner IN ($2) AND mode <> 'e';

-- name: bar
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
    VALUES ($1, $2, $2, 'e', NOW_US, NOW_US + $3)
    ON DUPLICATE KEY UPDATE mode = 'e', expires_us = NOW_US + $3;

-- name: describe
SELECT name, host, pid, label, since_us, token, expires_us - NOW_US,
       (SELECT COUNT(*) FROM onelock_leases_v1 AS place
         WHERE place.name = hold.name AND place.mode = 'w' AND place.owner <> hold.owner
           AND place.expires_us > NOW_US)
  FROM onelock_leases_v1 AS hold
 WHERE name BETWEEN $1 AND $2 AND slot = '' AND expires_us > NOW_US
 ORDER BY name LIMIT $3;

-- name: break
START TRANSACTION;
SELECT token FROM onelock_leases_v1 WHERE name = $1 AND slot = '' AND expires_us > NOW_US FOR UPDATE;
DELETE FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD;
COMMIT;

-- name: find_expired
SELECT name FROM onelock_leases_v1 WHERE expires_us <= NOW_US LIMIT $1;

-- name: sweep
DELETE FROM onelock_leases_v1 WHERE name IN ($1) AND expires_us <= NOW_US;
