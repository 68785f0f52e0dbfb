-- No constraint limits the teams or the applications. The locks do.
CREATE TABLE IF NOT EXISTS membership (
    team_id BIGINT NOT NULL,
    user_id BIGINT NOT NULL,
    PRIMARY KEY (team_id, user_id),
    INDEX (user_id)
);

CREATE TABLE IF NOT EXISTS loan_application (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    member_id BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    state VARCHAR(10) NOT NULL DEFAULT 'open',
    risk VARCHAR(10),
    INDEX (member_id)
);

CREATE TABLE IF NOT EXISTS account (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    email VARCHAR(254) COLLATE utf8mb4_bin NOT NULL UNIQUE
);

CREATE TABLE IF NOT EXISTS message (
    job_id BIGINT PRIMARY KEY,
    account_id BIGINT NOT NULL,
    body TEXT NOT NULL
);
