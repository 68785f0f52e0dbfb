-- Replaces the record, or with none removes it. Returns 0, and does neither, unless the field holds the lock.
local lock, result, field, keep_ms, record = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
if redis.pcall('hexists', lock, field) ~= 1 then
    return 0
elseif record then
    redis.call('set', result, record, 'px', keep_ms)
else
    redis.call('del', result)
end
return 1
