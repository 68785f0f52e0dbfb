-- A queue entry is 'EXPIRES ROUND LISTENS MODE PID HOST LABEL'.

-- A full server refuses a command that needs memory only if it is the script's first write. So this makes a write
-- that changes nothing, and then a claim can keep the hold or queue entry that it has.
local function allow_writes_when_full()
    redis.call('hdel', ENTRIES, '')
end

-- The keys expire a second later than needed, so that most waiters need not extend them.
local function write_entry(id, take_parameters, holder, lease_ms)
    local entry = integer_text(now + lease_ms) .. ' ' .. take_parameters .. ' ' .. holder
    local added = redis.pcall('hset', ENTRIES, id, entry)
    if type(added) == 'table' then
        if redis.call('hexists', ENTRIES, id) == 1 then
            allow_writes_when_full()
        end
        added = redis.call('hset', ENTRIES, id, entry)
    end
    local is_first = added == 1 and redis.call('rpush', QUEUE, id) == 1
    local left = redis.call('pttl', ENTRIES)
    if is_first or left < lease_ms then
        local keep = integer_text(math.max(left, lease_ms + 1000))
        redis.call('pexpire', ENTRIES, keep)
        redis.call('pexpire', QUEUE, keep)
    end
end
