-- Returns the token, as a number or text; minus the number of permits, if the holders use another number; or, if the
-- lock is busy, {milliseconds until it may be free or -1, 1 if it is foreign}.
-- `parameters` is 'ROUND LISTENS MODE', where LISTENS is 1 if the handle is subscribed, 0 if it polls,
-- and - if the claim does not wait. layout.h explains ROUND.
-- A fifth argument says that the client does not know the server's role yet.
-- include time.lua
-- include grant.lua
local claim, holder_text, lease_text, parameters = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if ARGV[5] then
    -- include role.lua
    if read_role() == 'slave' then
        return redis.error_reply('READONLY The server is a replica.')
    end
end
local exclusive = string.byte(parameters, -1) == 120 -- 120 is x
if exclusive and not is_dragonfly and redis.call('exists', LOCK, ENTRIES, ENDED) == 0 then
    add_holder('x', claim, time_text, holder_text, '1', lease_text)
    return time_text -- a conversion to a number is slow
elseif redis.call('sismember', ENDED, claim) == 1 then
    return {-1, 0}
end

-- include now.lua
-- include entry.lua

local lease = tonumber(lease_text)
local round, waits, wanted = string.match(parameters, '(%d+) (.) (.*)')
waits = waits ~= '-'

-- A fast path for the usual wait, where another claim holds the lock exclusively.
local lease_left = waits and exclusive and redis.call('pttl', LOCK) or -1
if lease_left >= 0 then
    local sample = redis.pcall('hscan', LOCK, '0', 'count', '8')
    local holder = sample[1] == '0' and #sample[2] == 2 and string.match(sample[2][1], '^onelock:1:x:(%x+:%d+) %d+ ')
    if holder and holder ~= claim then
        write_entry(claim, parameters, holder_text, lease)
        return {lease_left, 0}
    end
end

-- include valkey.lua
-- include keep.lua
-- include token.lua
-- include holders.lua

-- A claim has no hold to look for at its first take, or while it has a queue entry.
local is_first_take = tonumber(string.sub(round, -10)) == 1
local current = read_holders(is_first_take or redis.call('hexists', ENTRIES, claim) == 1)
for _, own in ipairs(current) do
    if own.id == claim then
        allow_writes_when_full()
        return grant(current, wanted, claim, own.token, own.holder, lease)
    end
end

-- include role.lua
-- include notify.lua
-- include queue.lua

local permits = wanted:find('^p') and (current.mode or ''):match('^p(%d+)')
if permits and current.mode ~= wanted then
    leave_queue(claim)
    grant_to_waiters(current)
    return -permits
end

-- The gap is for clients that do not queue, which includes a take that does not wait.
local is_foreign = current.mode == 'foreign'
local gap_end = (is_foreign or not current.mode) and tonumber(redis.call('hget', ENTRIES, 'gap'))
local gap = (gap_end or 0) - now
if gap_end and is_foreign then
    -- A client that took the key in a gap will probably release it soon, and may not publish that.
    local poll_ms = gap > 0 and gap or math.floor(-gap / 4)
    current.left = current.left < 0 and poll_ms or math.min(current.left, poll_ms)
elseif gap > 0 and waits then
    current.left = gap
elseif (gap > 0 or grant_to_waiters(current, claim)) and admits(current, wanted) then
    leave_queue(claim)
    local token = grant(current, wanted, claim, new_token(), holder_text, lease)
    grant_to_waiters(current)
    return token
end

if waits then
    write_entry(claim, parameters, holder_text, lease)
else
    leave_queue(claim)
    grant_to_waiters(current)
end
return {current.left, is_foreign and 1 or 0}
