-- Each section is sent in one piece, so no row stays locked while a client is stalled.
-- include primary.sql
-- define NOW_US TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(6))
-- define NOW_IF_PRIMARY IF(CHECK_PRIMARY, NOW_US, 0)
-- define IS_HOLD mode NOT IN ('w', 'e')
-- When the first of what keeps owner $2 from name $1 with room $3 expires; or NULL. That is holders, and for a
-- sharer also earlier waiters of another kind, which sharers would otherwise starve.
-- define BLOCKED_UNTIL (SELECT MIN(expires_us) FROM onelock_leases_v1
--      WHERE name = $1 AND owner <> $2 AND expires_us > NOW_US
--        AND (IS_HOLD OR mode = 'w' AND $3 <> 0 AND room <> $3 AND since_us < COALESCE(
--                (SELECT CASE mode WHEN 'w' THEN since_us ELSE 0 END FROM onelock_leases_v1
--                  WHERE name = $1 AND slot = $2), NOW_US))
--     HAVING $3 = 0 OR MIN(room) <> $3 OR MAX(room) <> $3 OR $3 > 0 AND COUNT(*) >= $3)

-- name: take
START TRANSACTION;
-- Takes of a name lock its first row, and so look and read the clock one at a time. The token is then above that of
-- any grant whose row is gone.
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us)
    VALUES ($1, '', $2, 'w', (CHECK_PRIMARY) & 0), ($1, $4, $2, 'w', NOW_US)
    ON DUPLICATE KEY UPDATE slot = slot;
SELECT BLOCKED_UNTIL IS NULL
       AND NOT EXISTS (SELECT 1 FROM onelock_leases_v1 WHERE name = $1 AND slot = CONCAT($2, '-')) AS free INTO @free;
UPDATE onelock_leases_v1
   SET token = IF(IS_HOLD AND owner = $2 AND expires_us > NOW_US, token, GREATEST(token + 1, NOW_US)),
       since_us = IF(IS_HOLD AND owner = $2 AND expires_us > NOW_US, since_us, NOW_US),
       expires_us = NOW_US + $6, owner = $2, mode = $5, room = $3, host = $7, pid = $8, label = $9
 WHERE name = $1 AND slot = $4 AND @free;
DELETE FROM onelock_leases_v1 WHERE name = $1 AND slot IN ('', $4) AND expires_us = 0;
SELECT token FROM onelock_leases_v1 WHERE CHECK_PRIMARY AND name = $1 AND slot = $4 AND @free;
COMMIT;

-- name: peek
SELECT BLOCKED_UNTIL - NOW_US,
       (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = $2) - NOW_US,
       (SELECT MAX(room) FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD AND expires_us > NOW_US)
  FROM DUAL WHERE CHECK_PRIMARY;

-- name: join
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, room, since_us, expires_us)
    VALUES ($1, $2, $2, 'w', $3, NOW_IF_PRIMARY, NOW_US + $4)
    ON DUPLICATE KEY UPDATE mode = 'w', expires_us = NOW_US + $4;
SELECT expires_us - NOW_US FROM onelock_leases_v1 WHERE name = $1 AND slot = '';

-- name: renew
UPDATE onelock_leases_v1 SET expires_us = NOW_US + $3
 WHERE CHECK_PRIMARY AND name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;
SELECT owner, token FROM onelock_leases_v1
 WHERE name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;

-- name: release
SELECT owner, token FROM onelock_leases_v1
 WHERE CHECK_PRIMARY AND name IN ($1) AND owner IN ($2) AND IS_HOLD AND expires_us > NOW_US;
DELETE FROM onelock_leases_v1 WHERE name IN ($1) AND owner IN ($2) AND mode <> 'e';

-- name: bar
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
    VALUES ($1, CONCAT($2, '-'), $2, 'e', NOW_IF_PRIMARY, NOW_US + $3)
    ON DUPLICATE KEY UPDATE expires_us = NOW_US + $3;

-- name: describe
-- The table fills and empties faster than its statistics follow, and a scan for each row would be the plan.
-- The subquery runs once for each name, and not for each of its holders.
SELECT hold.name, host, pid, label, since_us, token, expires_us - NOW_US,
       (SELECT COUNT(*) FROM onelock_leases_v1 FORCE INDEX (PRIMARY)
         WHERE name = hold.name AND mode = 'w' AND owner <> hold.owner AND expires_us > NOW_US),
       holders, room
  FROM (SELECT name, MIN(slot) AS slot, COUNT(*) AS holders FROM onelock_leases_v1 FORCE INDEX (PRIMARY)
         WHERE CHECK_PRIMARY AND name BETWEEN $1 AND $2 AND IS_HOLD AND expires_us > NOW_US
         GROUP BY name ORDER BY name LIMIT $3) AS held
       STRAIGHT_JOIN onelock_leases_v1 AS hold FORCE INDEX (PRIMARY) ON hold.name = held.name AND hold.slot = held.slot
 ORDER BY hold.name;

-- name: break
START TRANSACTION;
SELECT IF(slot = '', token, 0) FROM onelock_leases_v1
 WHERE CHECK_PRIMARY AND name = $1 AND IS_HOLD AND expires_us > NOW_US FOR UPDATE;
DELETE FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD;
COMMIT;

-- name: count_waiting
-- An owner starts with its handle's 32 digits.
SELECT COUNT(DISTINCT LEFT(owner, 32)) FROM onelock_leases_v1 WHERE mode = 'w' AND expires_us > NOW_US;

-- name: find_expired
SELECT name FROM onelock_leases_v1 WHERE expires_us <= NOW_US LIMIT $1;

-- name: sweep
DELETE FROM onelock_leases_v1 WHERE CHECK_PRIMARY AND name IN ($1) AND expires_us <= NOW_US;
