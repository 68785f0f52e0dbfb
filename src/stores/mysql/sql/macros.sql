-- The macros that several files use. scripts/cmake/EmbedSql.cmake explains macros.

-- define now_us: TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00', UTC_TIMESTAMP(6))
-- read_only does not restrict every account, so each statement checks it. super_read_only sets it too. From MariaDB 12
-- its value is a word.
-- define is_read_only: (@@read_only /*M!120000 <> 'OFF' */)
-- True on the primary. Elsewhere it fails the statement: plain SQL cannot raise an error, so this sum overflows, and
-- errors.c recognises the number.
-- define check_primary: 18446744073709551615 + {is_read_only}
