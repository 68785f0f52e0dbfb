-- name: add_row
INSERT INTO onelock_rows_v1 (name, remark) VALUES (IF({check_primary}, $1, ''), $2)
    ON DUPLICATE KEY UPDATE remark = IF($3, $2, remark);

-- name: find_rows
SELECT COUNT(*) FROM onelock_rows_v1 WHERE {check_primary} AND name IN ($1);

-- name: set_rows_enabled
UPDATE onelock_rows_v1 SET enabled = $2 WHERE {check_primary} AND name IN ($1);

-- name: list_rows
SELECT name, remark, enabled FROM onelock_rows_v1 WHERE {check_primary} AND name BETWEEN $1 AND $2 ORDER BY name LIMIT $3;
