-- Returns the token; minus the number of permits, if the holders name another; or, if the lock is busy,
-- {milliseconds until it may be free or -1, 1 if it is foreign}.
-- include shared.lua
-- include grant.lua
if ARGV[6] == 'x' and call('exists', lock, places, ended) == 0 then
    local token = new_token()
    add_holder(field_of('x', ARGV[1], token, ARGV[2]), '1', ARGV[3])
    return tonumber(token)
elseif call('sismember', ended, ARGV[1]) == 1 then
    return {-1, 0}
end

-- include announce.lua
-- include holders.lua
-- include queue.lua

local id, holder, lease_ms, waits, round, mode = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local lease = tonumber(lease_ms)
local holders = read_holders()
local own = find_holder(holders, id)
if own then
    return grant(holders, mode, id, own.token, own.holder, lease)
end

local permits = mode:find('^p') and (holders.mode or ''):match('^p(%d+)')
if permits and holders.mode ~= mode then
    leave_queue(id)
    hand_over(holders)
    return -permits
end

-- The gap is for clients that do not queue, and a single try is one of those.
local gap = not holders.mode and (tonumber(call('hget', places, 'gap')) or 0) - now or 0
if gap > 0 and waits ~= 'no' then
    holders.left = gap
elseif (gap > 0 or hand_over(holders, id)) and admits(holders, mode) then
    leave_queue(id)
    local token = grant(holders, mode, id, new_token(), holder, lease)
    hand_over(holders)
    return token
end

if waits == 'no' then
    leave_queue(id)
    hand_over(holders)
else
    local place = table.concat({whole(now + lease), round, waits == 'listening' and '1' or '0', mode, holder}, ' ')
    if call('hset', places, id, place) == 1 then
        call('rpush', queue, id)
    end
    local keep = whole(math.max(call('pttl', places), lease))
    call('pexpire', places, keep)
    call('pexpire', queue, keep)
end
return {holders.left, holders.mode == 'foreign' and 1 or 0}
