-- name: create_leases
-- For method=table. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- An exclusive hold is the row whose slot is empty. The slot of a waiter, a shared hold or a permit is its owner.
-- Times are microseconds since 1970, by the server's clock.
CREATE TABLE IF NOT EXISTS onelock_leases_v1 (
    name       VARBINARY(640) NOT NULL,
    slot       VARBINARY(64)  NOT NULL,
    owner      VARBINARY(64)  NOT NULL,
    -- x: exclusive; s: shared; p: a permit; w: waiting; e: ended, so that a take that arrives late is refused
    mode       BINARY(1)      NOT NULL,
    -- The capacity that the holder has or the waiter wants: 0 if exclusive, -1 if shared, else the number of permits.
    room       INT            NOT NULL DEFAULT 0,
    token      BIGINT         NOT NULL DEFAULT 0,
    since_us   BIGINT         NOT NULL DEFAULT 0,
    expires_us BIGINT         NOT NULL DEFAULT 0,
    host       VARBINARY(64)  NOT NULL DEFAULT '',
    pid        BIGINT         NOT NULL DEFAULT 0,
    label      VARBINARY(128) NOT NULL DEFAULT '',
    PRIMARY KEY (name, slot)
) ENGINE = InnoDB;

-- name: create_results
-- For run-once, by either method. The account needs SELECT, INSERT, UPDATE and DELETE on it.
CREATE TABLE IF NOT EXISTS onelock_results_v1 (
    name       VARBINARY(640) NOT NULL PRIMARY KEY,
    content    MEDIUMBLOB     NOT NULL,
    expires_us BIGINT         NOT NULL,
    KEY (expires_us)
) ENGINE = InnoDB;

-- name: create_rows
-- For row locks in transactions. To lock a row the account needs SELECT and UPDATE on it, and to add one INSERT.
CREATE TABLE IF NOT EXISTS onelock_rows_v1 (
    name    VARBINARY(512) NOT NULL PRIMARY KEY,
    remark  TEXT CHARACTER SET utf8mb4,
    enabled BOOLEAN NOT NULL DEFAULT TRUE
) ENGINE = InnoDB;

-- name: create_claims
-- Names the processes that hold or wait for native locks. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- A row counts only while its connection is open.
CREATE TABLE IF NOT EXISTS onelock_claims_v1 (
    handle        BINARY(32)     NOT NULL,
    claim         BIGINT         NOT NULL,
    name          VARBINARY(640) NOT NULL,
    lock_key      VARBINARY(192) NOT NULL,
    connection_id BIGINT         NOT NULL,
    -- 0 while it waits. A token is the time of the grant.
    token         BIGINT         NOT NULL,
    since_us      BIGINT         NOT NULL,
    -- PID HOST LABEL
    holder        VARBINARY(256) NOT NULL,
    PRIMARY KEY (handle, claim),
    KEY (name)
) ENGINE = InnoDB;

-- name: create_jobs
-- For jobs. The account needs SELECT, INSERT, UPDATE and DELETE on both. Times are milliseconds since 1970.
CREATE TABLE IF NOT EXISTS onelock_job_types_v1 (
    type   VARBINARY(256) NOT NULL PRIMARY KEY,
    paused SMALLINT       NOT NULL
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS onelock_jobs_v1 (
    id           BIGINT   NOT NULL AUTO_INCREMENT PRIMARY KEY,
    -- 1: waiting; 2: claimed or running; 3: done; 4: failed; 5: cancelled
    state        SMALLINT NOT NULL DEFAULT 1,
    -- 1 if this claim's attempt has started; plus 2 if the worker of an earlier attempt died.
    progress     SMALLINT NOT NULL DEFAULT 0,
    -- 1 from when it is given a delay until a dispatcher finds that it is due.
    postponed    SMALLINT NOT NULL,
    priority     INT      NOT NULL,
    -- Lets one ascending index find the ready jobs, the postponed ones, those of a claim, and those to prune.
    place        BIGINT AS (CASE state WHEN 1 THEN IF(postponed, 4294967296, -priority)
                                       WHEN 2 THEN claim ELSE 0 END) STORED,
    attempts     INT      NOT NULL DEFAULT 0,
    max_attempts INT      NOT NULL,
    -- For a job with a key: -1 minus its time limit.
    limit_ms     BIGINT   NOT NULL,
    added_ms     BIGINT   NOT NULL,
    -- For a finished job, when it ended.
    due_ms       BIGINT   NOT NULL,
    claim        BIGINT   NOT NULL DEFAULT 0,
    expires_ms   BIGINT   NOT NULL DEFAULT 0,
    type         VARBINARY(256) NOT NULL,
    -- NULL once the job has finished.
    unique_key   VARBINARY(512),
    -- Padded with NULs, so that a claim changes its row in place.
    worker       VARBINARY(128) NOT NULL DEFAULT X'000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000',
    error        VARBINARY(512),
    payload      MEDIUMBLOB NOT NULL,
    UNIQUE KEY by_unique_key (unique_key, type),
    KEY by_state (state, type, place, due_ms)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- name: create_job_keys
-- For jobs with a key. The account needs SELECT, INSERT, UPDATE and DELETE on it.
CREATE TABLE IF NOT EXISTS onelock_job_keys_v1 (
    job_id        BIGINT         NOT NULL PRIMARY KEY,
    job_key       VARBINARY(640) NOT NULL,
    -- The job's claim that has the key, and the end of that lease.
    claim         BIGINT         NOT NULL DEFAULT 0,
    held_until_ms BIGINT         NOT NULL DEFAULT 0,
    KEY in_order (job_key, job_id),
    KEY by_lease (job_key, held_until_ms)
) ENGINE = InnoDB;
