-- Returns the token; minus the number of permits, if the holders name another; or, if the lock is busy,
-- {milliseconds until it may be free or -1, 1 if it is foreign}.
-- `terms` is 'ROUND LISTENS MODE', with - for LISTENS if the claim does not wait.
-- A fifth argument says that the client has yet to learn the server's role.
-- include grant.lua
local claim, claimant, lease_text, terms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if ARGV[5] then
    -- include role.lua
    if read_role() == 'slave' then
        return redis.error_reply('READONLY The server is a replica.')
    end
end
local exclusive = string.sub(terms, -1) == 'x'
if exclusive and not is_dragonfly and redis.call('exists', LOCK, PLACES, ENDED) == 0 then
    add_holder('x', claim, time_text, claimant, '1', lease_text)
    return tonumber(time_text)
elseif redis.call('sismember', ENDED, claim) == 1 then
    return {-1, 0}
end

-- include now.lua
-- include token.lua
-- include place.lua
-- include holders.lua

local lease = tonumber(lease_text)
local waits, wanted = string.match(terms, ' (.) (.*)')
waits = waits ~= '-'

-- A claim's first take has no hold to look for, so it can join very many holders without reading them all.
local present = read_holders(not exclusive and string.sub(terms, 1, 2) == '1 ')
if present.is_sample then
    if present.mode == wanted and not present.had_expired and redis.call('exists', PLACES) == 0 then
        local count = wanted ~= 's' and redis.pcall('hlen', LOCK)
        if not count or type(count) == 'number' and count < tonumber(wanted:sub(2)) then
            return grant(present, wanted, claim, new_token(), claimant, lease)
        end
    end
    present = read_holders()
end

for _, own in ipairs(present) do
    if own.id == claim then
        allow_writes_when_full()
        return grant(present, wanted, claim, own.token, own.holder, lease)
    end
end
if waits and present.mode == 'x' then
    keep_place(claim, terms, claimant, lease)
    return {present.left, 0}
end

-- include announce.lua
-- include role.lua
-- include queue.lua

local permits = wanted:find('^p') and (present.mode or ''):match('^p(%d+)')
if permits and present.mode ~= wanted then
    leave_queue(claim)
    hand_over(present)
    return -permits
end

-- The gap is for clients that do not queue, and a single try is one of those.
local gap = not present.mode and (tonumber(redis.call('hget', PLACES, 'gap')) or 0) - now or 0
if gap > 0 and waits then
    present.left = gap
elseif (gap > 0 or hand_over(present, claim)) and admits(present, wanted) then
    leave_queue(claim)
    local token = grant(present, wanted, claim, new_token(), claimant, lease)
    hand_over(present)
    return token
end

if waits then
    keep_place(claim, terms, claimant, lease)
else
    leave_queue(claim)
    hand_over(present)
end
return {present.left, present.mode == 'foreign' and 1 or 0}
