-- name: add_row
INSERT INTO onelock_rows_v1 (name, remark) VALUES ($1, convert_from($2, 'UTF8'))
    ON CONFLICT (name) DO UPDATE SET remark = excluded.remark WHERE $3 = 1;

-- name: find_rows
SELECT count(*) FROM onelock_rows_v1 WHERE name = ANY ($1) AND {check_writable};

-- name: set_rows_enabled
UPDATE onelock_rows_v1 SET enabled = $2 = 1 WHERE name = ANY ($1);

-- name: list_rows
SELECT name, remark, enabled::int FROM onelock_rows_v1
 WHERE name BETWEEN $1 AND $2 AND {check_primary} ORDER BY name LIMIT $3;
