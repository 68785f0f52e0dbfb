-- Returns the token; minus the number of permits, if the holders name another; or, if the lock is busy,
-- {milliseconds until it may be free or -1, 1 if it is foreign}.
-- `terms` is 'ROUND LISTENS MODE', with - for LISTENS if the claim does not wait.
-- include shared.lua
-- include grant.lua
local claim, claimant, lease_text, terms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local exclusive = string.sub(terms, -1) == 'x'
if exclusive and call('exists', lock, places, ended) == 0 then
    add_holder('x', claim, new_token, claimant, '1', lease_text)
    return tonumber(new_token)
elseif call('sismember', ended, claim) == 1 then
    return {-1, 0}
end

-- include now.lua
-- include place.lua
-- include holders.lua

local lease = tonumber(lease_text)
local waits, wanted = string.match(terms, ' (.) (.*)')
waits = waits ~= '-'
local present = read_holders()
local own = find_holder(present, claim)
if own then
    return grant(present, wanted, claim, own.token, own.holder, lease)
elseif waits and present.mode == 'x' then
    keep_place(claim, terms, claimant, lease)
    return {present.left, 0}
end

-- include announce.lua
-- include queue.lua

local permits = wanted:find('^p') and (present.mode or ''):match('^p(%d+)')
if permits and present.mode ~= wanted then
    leave_queue(claim)
    hand_over(present)
    return -permits
end

-- The gap is for clients that do not queue, and a single try is one of those.
local gap = not present.mode and (tonumber(call('hget', places, 'gap')) or 0) - now or 0
if gap > 0 and waits then
    present.left = gap
elseif (gap > 0 or hand_over(present, claim)) and admits(present, wanted) then
    leave_queue(claim)
    local token = grant(present, wanted, claim, new_token, claimant, lease)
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
