-- Replaces the record at KEYS[2], or with none removes it. Returns 0, and does neither, unless the field holds
-- the lock.
local field, keep_ms, record = ARGV[1], ARGV[2], ARGV[3]
local held = redis.pcall('hexists', LOCK, field)
if held ~= 1 then
    -- Another type at the key is another client's lock. Any other error says nothing of the hold.
    return held ~= 0 and not string.find(held.err, 'WRONGTYPE') and held or 0
elseif record then
    redis.call('set', KEYS[2], record, 'px', keep_ms)
else
    redis.call('del', KEYS[2])
end
return 1
