-- A place in the queue is 'EXPIRES ROUND LISTENS MODE PID HOST LABEL'.

-- The keys get a second to spare, so that most waiters need not extend them.
local function keep_place(id, middle, holder, lease_ms)
    local is_new = call('hset', places, id, whole(now + lease_ms) .. ' ' .. middle .. ' ' .. holder) == 1
    local is_first = is_new and call('rpush', queue, id) == 1
    local left = call('pttl', places)
    if is_first or left < lease_ms then
        local keep = whole(math.max(left, lease_ms + 1000))
        call('pexpire', places, keep)
        call('pexpire', queue, keep)
    end
end
