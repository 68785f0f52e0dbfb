-- name: read_facts
SELECT 'server', CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), SUBSTRING_INDEX(VERSION(), '-', 1))
 UNION ALL SELECT 'database', DATABASE()
 UNION ALL SELECT 'async_commits', 'ON' FROM DUAL WHERE @@global.innodb_flush_log_at_trx_commit NOT IN (1, 3)
 UNION ALL SELECT 'job_table', 'ON' FROM information_schema.TABLES
                   WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'onelock_jobs_v1'
 UNION ALL SELECT 'small_packets', 'ON' FROM DUAL WHERE @@global.max_allowed_packet < 2097152
 UNION ALL SELECT 'statement_log', 'ON' FROM DUAL WHERE @@global.log_bin AND @@global.binlog_format = 'STATEMENT'
 UNION ALL SELECT 'binary_log', 'ON' FROM DUAL WHERE @@global.log_bin;
SHOW GLOBAL VARIABLES WHERE Variable_name IN ('wsrep_on', 'group_replication_single_primary_mode');
-- The first two are MariaDB's. The others are OFF once the server has stopped waiting for a slow replica.
SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_connected', 'Slaves_running', 'Rpl_semi_sync_master_status',
                                           'Rpl_semi_sync_source_status');

-- name: find_replicas
-- The first statement checks for the PROCESS right. Without it, the second would succeed and show no replicas.
SELECT 'transactions', COUNT(*) FROM information_schema.INNODB_TRX;
SELECT 'replicas', COUNT(*) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%';

-- name: find_source
SELECT 'replicating', 'ON' FROM performance_schema.replication_applier_status
 WHERE SERVICE_STATE = 'ON' AND CHANNEL_NAME NOT LIKE 'group_replication%';

-- name: check_record_rights
INSERT INTO onelock_results_v1 SELECT * FROM onelock_results_v1 WHERE FALSE;
UPDATE onelock_results_v1 SET expires_us = 0 WHERE FALSE;
DELETE FROM onelock_results_v1 WHERE FALSE;

-- name: check_create_right
PREPARE creation FROM 'CREATE TABLE onelock_results_v1 (name INT)';
