-- name: create_leases
-- For method=table. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- The row whose slot is empty says whether a name is held, and in which mode; an exclusive hold is that row alone.
-- Anyone else with a stake in the name, such as a waiter, has a row whose slot is its owner.
-- Times are microseconds since 1970, by the server's clock.
CREATE TABLE IF NOT EXISTS onelock_leases_v1 (
    name       bytea   NOT NULL,
    slot       bytea   NOT NULL,
    owner      bytea   NOT NULL,
    -- x: exclusive; w: waiting; e: ended, so that a request that arrives late holds nothing
    mode       bytea   NOT NULL,
    -- For modes with a limited number of holders.
    permits    integer NOT NULL DEFAULT 0,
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

-- name: create_rows
-- For row locks in transactions. To lock a row the account needs SELECT and UPDATE on it, and to add one INSERT.
CREATE TABLE IF NOT EXISTS onelock_rows_v1 (
    name    bytea PRIMARY KEY CHECK (length(name) <= 512),
    remark  text,
    enabled boolean NOT NULL DEFAULT true
);
