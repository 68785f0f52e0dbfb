-- Each section is one transaction that leaves nothing in its session, so it can pass through any pooler.
-- include primary.sql
-- define NOW_US (date_part('epoch', clock_timestamp()) * 1000000)::bigint
-- define START_US (date_part('epoch', statement_timestamp()) * 1000000)::bigint
-- define GATE pg_advisory_xact_lock(1869505900, hashtext(encode($1, 'hex')))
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
-- Takes of a name pass the gate, and so look and read the clock, one at a time. The token is then above that of any
-- grant whose row is gone. The gate's two-part key cannot meet a native lock's.
BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT FROM GATE;
INSERT INTO onelock_leases_v1 AS hold (name, slot, owner, mode, room, token, since_us, expires_us, host, pid, label)
SELECT $1, $4, $2, $5, $3, us, us, us + $6, $7, $8, $9 FROM (SELECT NOW_US AS us) AS clock
 WHERE BLOCKED_UNTIL IS NULL AND NOT EXISTS (SELECT FROM onelock_leases_v1 WHERE name = $1 AND slot = $2 || '-')
    ON CONFLICT (name, slot) DO UPDATE
   SET token = CASE WHEN hold.mode = $5 AND hold.expires_us > excluded.since_us THEN hold.token
                    ELSE greatest(hold.token + 1, excluded.token) END,
       since_us = CASE WHEN hold.mode = $5 AND hold.expires_us > excluded.since_us THEN hold.since_us
                       ELSE excluded.since_us END,
       expires_us = excluded.expires_us, owner = $2, mode = $5, room = $3, host = $7, pid = $8, label = $9
 WHERE hold.owner = $2 OR hold.expires_us <= excluded.since_us
RETURNING token;
COMMIT;

-- name: peek
SELECT BLOCKED_UNTIL - NOW_US,
       (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = $2) - NOW_US,
       (SELECT MAX(room) FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD AND expires_us > NOW_US)
 WHERE CHECK_WRITABLE;

-- name: join
-- A release that began too early to see the new row still sees the mark on its own.
WITH place AS (
    INSERT INTO onelock_leases_v1 (name, slot, owner, mode, room, since_us, expires_us)
    VALUES ($1, $2, $2, 'w', $3, NOW_US, NOW_US + $4)
        ON CONFLICT (name, slot) DO UPDATE SET mode = 'w', expires_us = excluded.expires_us)
UPDATE onelock_leases_v1 SET awaited = true WHERE name = $1 AND slot = ''
RETURNING expires_us - NOW_US;

-- name: renew
UPDATE onelock_leases_v1 SET expires_us = NOW_US + $3
 WHERE name = ANY ($1) AND owner = ANY ($2) AND IS_HOLD AND expires_us > NOW_US
RETURNING owner, token;

-- name: release
-- Only where someone waits, because commits that notify take turns across the whole server.
WITH gone AS (DELETE FROM onelock_leases_v1 WHERE name = ANY ($1) AND owner = ANY ($2) AND mode <> 'e' RETURNING *),
     places AS MATERIALIZED (SELECT name, owner, room FROM onelock_leases_v1 WHERE name = ANY ($1) AND mode = 'w')
SELECT owner, CASE WHEN IS_HOLD THEN token END,
       CASE WHEN awaited OR EXISTS (SELECT FROM places AS place
                                     WHERE place.name = gone.name AND place.owner <> gone.owner
                                       AND (gone.mode <> 'w' OR place.room <> 0))
            THEN pg_notify('onelock_leases_v1', encode(name, 'hex')) END
  FROM gone WHERE expires_us > NOW_US;

-- name: bar
-- Through the gate, so that a take that is there already has ended when this has.
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
SELECT $1, $2 || '-', $2, 'e', NOW_US, NOW_US + $3 FROM GATE
    ON CONFLICT (name, slot) DO UPDATE SET expires_us = excluded.expires_us;

-- name: describe
-- The subqueries run once for each name, and not for each of its holders. All use one time, so no row drops out.
SELECT name, host, pid, label, since_us, token, expires_us - START_US,
       (SELECT COUNT(*) FROM onelock_leases_v1
         WHERE name = held.name AND mode = 'w' AND owner <> hold.owner AND expires_us > START_US),
       holders, room
  FROM (SELECT name, COUNT(*) AS holders FROM onelock_leases_v1
         WHERE name BETWEEN $1 AND $2 AND IS_HOLD AND expires_us > START_US GROUP BY name ORDER BY name LIMIT $3) AS held,
       LATERAL (SELECT host, pid, label, since_us, token, expires_us, owner, room FROM onelock_leases_v1
                 WHERE name = held.name AND IS_HOLD AND expires_us > START_US ORDER BY slot LIMIT 1) AS hold
 WHERE CHECK_PRIMARY ORDER BY name;

-- name: break
WITH gone AS (DELETE FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD RETURNING *)
SELECT CASE slot WHEN '' THEN token ELSE 0 END, pg_notify('onelock_leases_v1', encode(name, 'hex'))
  FROM gone WHERE expires_us > NOW_US;

-- name: count_waiting
-- An owner starts with its handle's 32 digits.
SELECT count(DISTINCT substr(owner, 1, 32)) FROM onelock_leases_v1 WHERE mode = 'w' AND expires_us > (SELECT NOW_US);

-- name: find_expired
SELECT name FROM onelock_leases_v1 WHERE expires_us <= (SELECT NOW_US) LIMIT $1;

-- name: sweep
DELETE FROM onelock_leases_v1 WHERE name = ANY ($1) AND expires_us <= NOW_US;

-- name: listen
LISTEN onelock_leases_v1;
