-- define has_snapshot: pid <> pg_backend_pid() AND datname = current_database() AND usesysid IS NOT NULL
--     AND coalesce(backend_xmin, backend_xid) IS NOT NULL

-- name: read_facts
SELECT 'server', 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)
 UNION ALL SELECT 'database', current_database()::text
 UNION ALL SELECT 'schema', current_schema()::text
 UNION ALL SELECT 'job_table', 'ON' WHERE to_regclass('onelock_jobs_v1') IS NOT NULL
 UNION ALL SELECT 'async_commits', 'ON' WHERE 'off' IN (current_setting('fsync'), current_setting('synchronous_commit'))
 UNION ALL SELECT 'local_commits', 'ON' WHERE current_setting('synchronous_commit') = 'local'
 UNION ALL SELECT 'replicas', count(*)::text FROM pg_stat_replication
 UNION ALL SELECT 'replicas_confirm', 'ON' WHERE current_setting('synchronous_standby_names') <> ''
 UNION ALL SELECT 'replicating', 'ON' FROM pg_subscription JOIN pg_database ON pg_database.oid = subdbid
                   WHERE subenabled AND datname = current_database()
-- Every role sees a transaction's age in ids, but the start time only of its own transactions.
 UNION ALL SELECT 'old_transaction', 'of process ' || pid FROM pg_stat_activity
                   WHERE {has_snapshot} AND (xact_start < now() - interval '1 minute'
                                           OR greatest(age(backend_xmin), age(backend_xid)) > 10000)
 UNION ALL SELECT 'old_transaction', 'prepared as ' || quote_literal(gid) FROM pg_prepared_xacts
                   WHERE database = current_database()
                     AND (prepared < now() - interval '1 minute' OR age(transaction) > 10000)
 UNION ALL SELECT 'hidden_transaction', 'ON' FROM pg_stat_activity WHERE {has_snapshot} AND xact_start IS NULL
-- Supabase's API serves these two roles. A table that is still missing would get the default privileges.
 UNION ALL SELECT 'exposed_to', rolname::text FROM pg_roles
                   WHERE rolname IN ('anon', 'authenticated')
                     AND (EXISTS (SELECT FROM pg_class
                                   WHERE oid IN {our_tables} AND NOT relrowsecurity
                                     AND has_schema_privilege(pg_roles.oid, relnamespace, 'USAGE')
                                     AND has_table_privilege(pg_roles.oid, oid, 'SELECT, INSERT, UPDATE, DELETE'))
                          OR (SELECT count(*) FROM pg_class WHERE oid IN {our_tables}) < cardinality({table_names})
                             AND EXISTS (SELECT FROM pg_default_acl, aclexplode(defaclacl)
                                          WHERE defaclobjtype = 'r' AND grantee = pg_roles.oid
                                            AND defaclrole = to_regrole(quote_ident(current_user))
                                            AND defaclnamespace IN (0, to_regnamespace(quote_ident(current_schema())))));

-- name: check_record_rights
INSERT INTO onelock_results_v1 SELECT * FROM onelock_results_v1 WHERE false;
UPDATE onelock_results_v1 SET expires_us = 0 WHERE false;
DELETE FROM onelock_results_v1 WHERE false;

-- name: check_create_right
CREATE TABLE onelock_results_v1 ();
