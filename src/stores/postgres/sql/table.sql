-- Each section is one statement that leaves nothing in its session, so it can pass through any pooler.
-- define NOW_US (date_part('epoch', clock_timestamp()) * 1000000)::bigint
-- define GATE pg_advisory_xact_lock(1869505900, hashtext(encode($1, 'hex')))
-- define IS_HOLD mode NOT IN ('w', 'e')

-- name: table_session
-- The server gives up on a statement when the client does. A pooler's connections are not ours to change.
SELECT set_config('statement_timeout', $1::text, false),
       set_config('default_transaction_isolation', 'read committed', false)
 WHERE pg_backend_pid() = $2;

-- name: take
-- Takes of a name pass the gate one at a time, and read the clock behind it, so the token is above that of any
-- grant whose row is gone. The gate's two-part key cannot meet a native lock's.
WITH clock AS (SELECT NOW_US AS us FROM GATE)
INSERT INTO onelock_leases_v1 AS hold (name, slot, owner, mode, token, since_us, expires_us, host, pid, label)
SELECT $1, '', $2, $3, us, us, us + $4, $5, $6, $7 FROM clock
 WHERE NOT EXISTS (SELECT FROM onelock_leases_v1 WHERE name = $1 AND slot = $2 AND mode = 'e')
    ON CONFLICT (name, slot) DO UPDATE
   SET token = CASE WHEN hold.expires_us > excluded.since_us THEN hold.token
                    ELSE greatest(hold.token + 1, excluded.token) END,
       since_us = CASE WHEN hold.expires_us > excluded.since_us THEN hold.since_us ELSE excluded.since_us END,
       expires_us = excluded.expires_us, owner = $2, mode = $3, permits = 0, host = $5, pid = $6, label = $7
 WHERE hold.owner = $2 OR hold.expires_us <= excluded.since_us
RETURNING token;

-- name: peek
SELECT (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = '' AND owner <> $2) - NOW_US,
       (SELECT expires_us FROM onelock_leases_v1 WHERE name = $1 AND slot = $2) - NOW_US;

-- name: join
-- A release that began too early to see the new row still sees the mark on its own.
WITH place AS (
    INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
    VALUES ($1, $2, $2, 'w', NOW_US, NOW_US + $3)
        ON CONFLICT (name, slot) DO UPDATE SET expires_us = excluded.expires_us)
UPDATE onelock_leases_v1 SET awaited = true WHERE name = $1 AND slot = ''
RETURNING expires_us - NOW_US;

-- name: renew
UPDATE onelock_leases_v1 SET expires_us = NOW_US + $3
 WHERE name = ANY ($1) AND owner = ANY ($2) AND IS_HOLD AND expires_us > NOW_US
RETURNING owner, token;

-- name: release
-- Only where someone waits, because commits that notify take turns across the whole server.
WITH gone AS (DELETE FROM onelock_leases_v1 WHERE name = ANY ($1) AND owner = ANY ($2) AND mode <> 'e' RETURNING *)
SELECT owner, token,
       CASE WHEN awaited OR EXISTS (SELECT FROM onelock_leases_v1 AS place
                                     WHERE place.name = gone.name AND place.mode = 'w' AND place.owner <> gone.owner)
            THEN pg_notify('onelock_leases_v1', encode(name, 'hex')) END
  FROM gone WHERE IS_HOLD AND expires_us > NOW_US;

-- name: bar
-- Through the gate, so that a take that is there already has ended when this has.
INSERT INTO onelock_leases_v1 (name, slot, owner, mode, since_us, expires_us)
SELECT $1, $2, $2, 'e', NOW_US, NOW_US + $3 FROM GATE
    ON CONFLICT (name, slot) DO UPDATE SET mode = 'e', expires_us = excluded.expires_us;

-- name: describe
SELECT name, host, pid, label, since_us, token, expires_us - NOW_US,
       (SELECT count(*) FROM onelock_leases_v1 AS place
         WHERE place.name = hold.name AND place.mode = 'w' AND place.owner <> hold.owner
           AND place.expires_us > NOW_US)
  FROM onelock_leases_v1 AS hold
 WHERE name BETWEEN $1 AND $2 AND slot = '' AND expires_us > NOW_US
 ORDER BY name LIMIT $3;

-- name: break
WITH gone AS (DELETE FROM onelock_leases_v1 WHERE name = $1 AND IS_HOLD RETURNING *)
SELECT token, pg_notify('onelock_leases_v1', encode(name, 'hex')) FROM gone WHERE slot = '' AND expires_us > NOW_US;

-- name: find_expired
SELECT name FROM onelock_leases_v1 WHERE expires_us <= (SELECT NOW_US) LIMIT $1;

-- name: sweep
DELETE FROM onelock_leases_v1 WHERE name = ANY ($1) AND expires_us <= NOW_US;

-- name: listen
LISTEN onelock_leases_v1;
