-- Returns the token; or, if the lock is busy, {milliseconds until it may be free or -1, 1 if it is foreign}.
-- include shared.lua
local id, holder, lease_ms, waits, round = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
if call('exists', lock, places, ended) == 0 then
    return grant(id, new_token(), holder, lease_ms)
elseif call('sismember', ended, id) == 1 then
    return {-1, 0}
end

-- include queue.lua

local holder_id, token = read_holder()
if holder_id == id then
    call('pexpire', lock, lease_ms)
    return tonumber(token)
end

local now = now_ms()
local left = call('pttl', lock)
local foreign = left ~= -2 and not holder_id
if left == -2 then
    -- The gap is for clients that do not queue, and a single try is one of those.
    local gap = (tonumber(call('hget', places, 'gap')) or 0) - now
    if gap > 0 and waits ~= 'no' then
        left = gap
    elseif gap <= 0 and hand_over(now, id) then
        left = call('pttl', lock)
    else
        leave_queue(id)
        return grant(id, new_token(), holder, lease_ms)
    end
end

if waits == 'no' then
    leave_queue(id)
else
    local place = table.concat({whole(now + lease_ms), round, waits == 'listening' and '1' or '0', holder}, ' ')
    if call('hset', places, id, place) == 1 then
        call('rpush', queue, id)
    end
    local keep = whole(math.max(call('pttl', places), tonumber(lease_ms)))
    call('pexpire', places, keep)
    call('pexpire', queue, keep)
end
return {left, foreign and 1 or 0}
