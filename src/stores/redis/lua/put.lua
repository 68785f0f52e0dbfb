-- Replaces the record at KEYS[2], or removes it if no record is given. Returns 0, and changes nothing, unless the
-- lock has that field.
local field, keep_ms, record = ARGV[1], ARGV[2], ARGV[3]
local held = redis.pcall('hexists', LOCK, field)
if held ~= 1 then
    -- Another type at the key is another client's lock. Any other error does not show whether the lock is held.
    return held ~= 0 and not string.find(held.err, 'WRONGTYPE') and held or 0
elseif record then
    redis.call('set', KEYS[2], record, 'px', keep_ms)
else
    redis.call('del', KEYS[2])
end
return 1
