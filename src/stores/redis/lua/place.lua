-- A place in the queue is 'EXPIRES ROUND LISTENS MODE PID HOST LABEL'.

-- A full server refuses a command that takes memory only as a script's first write. This is a write that changes
-- nothing, so that a claim can keep the hold or place that it has.
local function allow_writes_when_full()
    redis.call('hdel', PLACES, '')
end

-- The keys get a second to spare, so that most waiters need not extend them.
local function keep_place(id, middle, holder, lease_ms)
    local place = whole(now + lease_ms) .. ' ' .. middle .. ' ' .. holder
    local added = redis.pcall('hset', PLACES, id, place)
    if type(added) == 'table' then
        if redis.call('hexists', PLACES, id) == 1 then
            allow_writes_when_full()
        end
        added = redis.call('hset', PLACES, id, place)
    end
    local is_first = added == 1 and redis.call('rpush', QUEUE, id) == 1
    local left = redis.call('pttl', PLACES)
    if is_first or left < lease_ms then
        local keep = whole(math.max(left, lease_ms + 1000))
        redis.call('pexpire', PLACES, keep)
        redis.call('pexpire', QUEUE, keep)
    end
end
