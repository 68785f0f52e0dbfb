-- name: facts
SELECT 'server', 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)
 UNION ALL SELECT 'lazy_commits', 'ON' WHERE 'off' IN (current_setting('fsync'), current_setting('synchronous_commit'))
 UNION ALL SELECT 'replicas', 'ON' FROM pg_stat_replication WHERE current_setting('synchronous_standby_names') = '';

-- name: try_results
INSERT INTO onelock_results_v1 SELECT * FROM onelock_results_v1 WHERE false;
UPDATE onelock_results_v1 SET expires_us = 0 WHERE false;
DELETE FROM onelock_results_v1 WHERE false;

-- name: try_create
BEGIN;
CREATE TABLE onelock_results_v1 ();
ROLLBACK;
