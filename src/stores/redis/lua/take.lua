-- Returns the token; minus the number of permits, if the holders name another; or, if the lock is busy,
-- {milliseconds until it may be free or -1, 1 if it is foreign}.
-- `terms` is 'ROUND LISTENS MODE', with - for LISTENS if the claim does not wait.
-- include shared.lua
-- include grant.lua
local id, holder, lease_ms, terms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local exclusive = string.sub(terms, -1) == 'x'
if exclusive and call('exists', lock, places, ended) == 0 then
    add_holder('x', id, new_token, holder, '1', lease_ms)
    return tonumber(new_token)
elseif call('sismember', ended, id) == 1 then
    return {-1, 0}
end

-- include now.lua
-- include place.lua
-- include holders.lua

local lease = tonumber(lease_ms)
local waits, mode = string.match(terms, ' (.) (.*)')
waits = waits ~= '-'
local holders = read_holders()
local own = find_holder(holders, id)
if own then
    return grant(holders, mode, id, own.token, own.holder, lease)
elseif waits and holders.mode == 'x' then
    keep_place(id, terms, holder, lease)
    return {holders.left, 0}
end

-- include announce.lua
-- include queue.lua

local permits = mode:find('^p') and (holders.mode or ''):match('^p(%d+)')
if permits and holders.mode ~= mode then
    leave_queue(id)
    hand_over(holders)
    return -permits
end

-- The gap is for clients that do not queue, and a single try is one of those.
local gap = not holders.mode and (tonumber(call('hget', places, 'gap')) or 0) - now or 0
if gap > 0 and waits then
    holders.left = gap
elseif (gap > 0 or hand_over(holders, id)) and admits(holders, mode) then
    leave_queue(id)
    local token = grant(holders, mode, id, new_token, holder, lease)
    hand_over(holders)
    return token
end

if waits then
    keep_place(id, terms, holder, lease)
else
    leave_queue(id)
    hand_over(holders)
end
return {holders.left, holders.mode == 'foreign' and 1 or 0}
