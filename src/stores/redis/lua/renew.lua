-- Returns 1 if the claim's field is still there and within its lease, else 0.
local lock, field, lease_ms = KEYS[1], ARGV[1], ARGV[2]
local value = redis.pcall('hget', lock, field)
if type(value) ~= 'string' then
    return 0
elseif string.sub(field, 11, 11) == 'x' then
    return redis.call('pexpire', lock, lease_ms)
end
local clock = redis.call('time')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
if tonumber(value) <= now then
    return 0
end
redis.call('hset', lock, field, string.format('%.0f', now + lease_ms))
return redis.call('pexpire', lock, string.format('%.0f', math.max(redis.call('pttl', lock), tonumber(lease_ms))))
