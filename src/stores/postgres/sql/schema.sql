-- name: create_leases
-- For method=table. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- An exclusive hold is the row whose slot is empty. The slot of a waiter, a shared hold or a permit is its owner.
-- Times are microseconds since 1970, by the server's clock.
CREATE TABLE IF NOT EXISTS onelock_leases_v1 (
    name       bytea   NOT NULL,
    slot       bytea   NOT NULL,
    owner      bytea   NOT NULL,
    -- x: exclusive; s: shared; p: a permit; w: waiting; e: ended, so that a take that arrives late is refused
    mode       bytea   NOT NULL,
    -- The capacity that the holder has or the waiter wants: 0 if exclusive, -1 if shared, else the number of permits.
    room       integer NOT NULL DEFAULT 0,
    -- A waiter has come during this hold.
    awaited    boolean NOT NULL DEFAULT false,
    token      bigint  NOT NULL DEFAULT 0,
    since_us   bigint  NOT NULL,
    expires_us bigint  NOT NULL,
    host       bytea   NOT NULL DEFAULT '',
    pid        bigint  NOT NULL DEFAULT 0,
    label      bytea   NOT NULL DEFAULT '',
    PRIMARY KEY (name, slot)
);

-- name: create_results
-- For run-once, by either method. The account needs SELECT, INSERT, UPDATE and DELETE on it.
CREATE TABLE IF NOT EXISTS onelock_results_v1 (
    name       bytea  PRIMARY KEY,
    content    bytea  NOT NULL,
    expires_us bigint NOT NULL
);
CREATE INDEX IF NOT EXISTS onelock_results_v1_expiry ON onelock_results_v1 (expires_us);

-- name: create_rows
-- For row locks in transactions. To lock a row the account needs SELECT and UPDATE on it, and to add one INSERT.
CREATE TABLE IF NOT EXISTS onelock_rows_v1 (
    name    bytea PRIMARY KEY CHECK (length(name) <= 512),
    remark  text,
    enabled boolean NOT NULL DEFAULT true
);

-- name: create_claims
-- Names the processes that hold or wait for native locks. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- A row counts only while its connection is open, so the table need not survive a crash.
CREATE UNLOGGED TABLE IF NOT EXISTS onelock_claims_v1 (
    handle        bytea  NOT NULL,
    claim         bigint NOT NULL,
    name          bytea  NOT NULL,
    lock_key      bigint NOT NULL,
    connection_id bigint NOT NULL,
    -- 0 while it waits. A token is the time of the grant.
    token         bigint NOT NULL,
    since_us      bigint NOT NULL,
    -- PID HOST LABEL
    holder        bytea  NOT NULL,
    PRIMARY KEY (handle, claim)
);
CREATE INDEX IF NOT EXISTS onelock_claims_v1_name ON onelock_claims_v1 (name);

-- name: create_jobs
-- For jobs. The account needs SELECT, INSERT, UPDATE and DELETE on both. Times are milliseconds since 1970.
CREATE TABLE IF NOT EXISTS onelock_job_types_v1 (
    type   bytea    PRIMARY KEY,
    paused smallint NOT NULL
);
CREATE TABLE IF NOT EXISTS onelock_jobs_v1 (
    id           bigint   GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- 1: waiting; 2: claimed or running; 3: done; 4: failed; 5: cancelled
    state        smallint NOT NULL DEFAULT 1,
    -- 1 if this claim's attempt has started; plus 2 if the worker of an earlier attempt died.
    progress     smallint NOT NULL DEFAULT 0,
    -- 1 from when it is given a delay until a dispatcher finds that it is due.
    postponed    smallint NOT NULL,
    priority     integer  NOT NULL,
    attempts     integer  NOT NULL DEFAULT 0,
    max_attempts integer  NOT NULL,
    -- For a job with a key: -1 minus its time limit.
    limit_ms     bigint   NOT NULL,
    added_ms     bigint   NOT NULL,
    -- For a finished job, when it ended.
    due_ms       bigint   NOT NULL,
    claim        bigint   NOT NULL DEFAULT 0,
    expires_ms   bigint   NOT NULL DEFAULT 0,
    type         bytea    NOT NULL,
    -- NULL once the job has finished.
    unique_key   bytea,
    worker       bytea,
    error        bytea,
    payload      bytea    NOT NULL
-- With free space on the page, a start or a renewal changes no index.
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX IF NOT EXISTS onelock_jobs_v1_unique ON onelock_jobs_v1 (type, unique_key)
    WHERE unique_key IS NOT NULL;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_ready ON onelock_jobs_v1 (type, priority DESC, due_ms, id)
    WHERE state = 1 AND postponed = 0;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_postponed ON onelock_jobs_v1 (type, due_ms) WHERE state = 1 AND postponed = 1;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_running ON onelock_jobs_v1 (claim) WHERE state = 2;
CREATE INDEX IF NOT EXISTS onelock_jobs_v1_finished ON onelock_jobs_v1 (type, state, due_ms) WHERE state > 2;

-- name: create_job_keys
-- For jobs with a key. The account needs SELECT, INSERT, UPDATE and DELETE on it.
CREATE TABLE IF NOT EXISTS onelock_job_keys_v1 (
    job_id        bigint PRIMARY KEY,
    job_key       bytea  NOT NULL,
    -- The job's claim that has the key, and the end of that lease.
    claim         bigint NOT NULL DEFAULT 0,
    held_until_ms bigint NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS onelock_job_keys_v1_order ON onelock_job_keys_v1 (job_key, job_id);
CREATE INDEX IF NOT EXISTS onelock_job_keys_v1_held ON onelock_job_keys_v1 (job_key, held_until_ms);
