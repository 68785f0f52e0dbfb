-- Releases the exclusive holds that have no queue. The keys are all locks, all hashes of entries, and all fair queues.
-- The arguments are the holds' fields. Returns 1 for each; 2 if its message had a receiver; or nil if it did nothing.
-- No error is raised after a write, so an error means that nothing was done.
local pcall_redis, keys, fields, find = redis.pcall, KEYS, ARGV, string.find
local none_queued = redis.call('exists', unpack(keys, #fields + 1)) == 0
-- include valkey.lua
local clock = step_back_us and redis.call('time')
local recent_from = clock and clock[1] * 1000000 + clock[2] - step_back_us
local results = {}
for i = 1, #fields do
    local lock = keys[i]
    results[i] = false
    if (none_queued or pcall_redis('exists', keys[#fields + i], keys[2 * #fields + i]) == 0)
        and not (recent_from and tonumber(string.match(fields[i], ' (%d+)')) >= recent_from)
        and pcall_redis('hdel', lock, fields[i]) == 1 then
        local channel = find(lock, '{', 1, true) and 'redisson_lock__channel:' .. lock
            or 'redisson_lock__channel:{' .. lock .. '}'
        local receivers = pcall_redis('publish', channel, '0')
        results[i] = receivers ~= 0 and type(receivers) == 'number' and 2 or 1
    end
end
return results
