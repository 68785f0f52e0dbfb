-- name: create_leases
-- For method=table. The account needs SELECT, INSERT, UPDATE and DELETE on it.
-- The row whose slot is empty says whether a name is held, and in which mode; an exclusive hold is that row alone.
-- Anyone else with a stake in the name, such as a waiter, has a row whose slot is its owner.
-- Times are microseconds since 1970, by the server's clock.
CREATE TABLE IF NOT EXISTS onelock_leases_v1 (
    name       VARBINARY(640) NOT NULL,
    slot       VARBINARY(64)  NOT NULL,
    owner      VARBINARY(64)  NOT NULL,
    -- x: exclusive; w: waiting; e: ended, so that a request that arrives late holds nothing
    mode       BINARY(1)      NOT NULL,
    -- For modes with a limited number of holders.
    permits    INT            NOT NULL DEFAULT 0,
    token      BIGINT         NOT NULL DEFAULT 0,
    since_us   BIGINT         NOT NULL DEFAULT 0,
    expires_us BIGINT         NOT NULL DEFAULT 0,
    host       VARBINARY(64)  NOT NULL DEFAULT '',
    pid        BIGINT         NOT NULL DEFAULT 0,
    label      VARBINARY(128) NOT NULL DEFAULT '',
    PRIMARY KEY (name, slot)
) ENGINE = InnoDB;

-- name: create_rows
-- For row locks in transactions. To lock a row the account needs SELECT and UPDATE on it, and to add one INSERT.
CREATE TABLE IF NOT EXISTS onelock_rows_v1 (
    name    VARBINARY(512) NOT NULL PRIMARY KEY,
    remark  TEXT CHARACTER SET utf8mb4,
    enabled BOOLEAN NOT NULL DEFAULT TRUE
) ENGINE = InnoDB;
