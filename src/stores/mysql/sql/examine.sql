-- name: facts
SELECT 'server', CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), SUBSTRING_INDEX(VERSION(), '-', 1))
 UNION ALL SELECT 'lazy_commits', 'ON' FROM DUAL WHERE @@global.innodb_flush_log_at_trx_commit NOT IN (1, 3)
 UNION ALL SELECT 'replicas', 'ON' FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%';
SHOW GLOBAL VARIABLES WHERE Variable_name IN ('wsrep_on', 'group_replication_single_primary_mode',
                                              'rpl_semi_sync_master_enabled', 'rpl_semi_sync_source_enabled');

-- name: try_results
INSERT INTO onelock_results_v1 SELECT * FROM onelock_results_v1 WHERE FALSE;
UPDATE onelock_results_v1 SET expires_us = 0 WHERE FALSE;
DELETE FROM onelock_results_v1 WHERE FALSE;

-- name: try_create
PREPARE creation FROM 'CREATE TABLE onelock_results_v1 (name INT)';
