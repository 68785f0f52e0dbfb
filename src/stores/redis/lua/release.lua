-- Removes the claim's hold or queue entry. Returns 1 if it held the lock with the token in `own_field`, which is 0 if
-- the client knows of no grant.
-- Optional arguments, both or neither: for how many milliseconds to ignore a late take, and the number of handovers.
-- include publish.lua
-- include valkey.lua
local own_field, guard_ms, handovers = ARGV[1], ARGV[2], ARGV[3]
local CLAIM = ':(%x+:%d+) '
local held_exclusive = string.byte(own_field, 11) == 120 and redis.pcall('hdel', LOCK, own_field) == 1 -- 120 is x
local has_unanswered_take = handovers and guard_ms ~= '0'
if has_unanswered_take then
    -- A take that got no reply may still arrive. No packet lives longer than two minutes.
    local keep_ms = string.format('%d', math.min(tonumber(guard_ms), 120000))
    redis.call('pexpire', ENDED, keep_ms) -- a full server refuses SADD only as a script's first write
    redis.pcall('sadd', ENDED, string.match(own_field, CLAIM))
    redis.call('pexpire', ENDED, keep_ms)
end
local queue_count = held_exclusive and redis.call('exists', ENTRIES, FAIR)
local has_no_queue = queue_count == 0
local is_done = has_no_queue and not publish_release(release_channel)
if is_done and not step_back_us then
    return 1
end

-- include time.lua
-- include grant.lua
-- include now.lua
-- include notify.lua
-- include role.lua
-- A gap is due after a run of this many grants and milliseconds.
local RUN_MIN_COUNT, RUN_MIN_MS = 8, 100
-- include next.lua

-- include keep.lua
local claim, own_token = string.match(own_field, CLAIM .. '(%d+)')
local last_token = own_token + (handovers or 0)
if held_exclusive and step_back_us and last_token >= time_text - step_back_us then
    keep_token(last_token)
end
if is_done then
    return 1
end

-- include token.lua
-- include holders.lua
-- include queue.lua
-- include gap.lua

local fair_channel = not has_no_queue and read_fair_channel()

local function announce_free_key()
    if not has_no_queue then
        publish_release(release_channel)
    end
    if fair_channel then
        publish_release(fair_channel)
    end
end

if held_exclusive then
    local is_awaited = redisson_waits(fair_channel)
    local gap_ms
    if is_awaited then
        gap_ms = gap_for_redisson(math.floor(own_token / 1000), 1 + (handovers or 0))
    elseif not has_no_queue then
        gap_ms = gap_after_run()
    end
    local has_gap, next_holders = gap_ms and start_gap(gap_ms), {}
    if not has_gap then
        grant_to_waiters(next_holders)
    end
    if next_holders.mode then
        return 1
    elseif not (has_gap or is_awaited) then
        redis.call('del', ENTRIES)
    elseif redis.call('exists', QUEUE) == 0 then
        redis.call('pexpire', ENTRIES, integer_text(REDISSON_GAP_MAX_MS))
    end
    announce_free_key()
    return 1
end

local was_waiting = leave_queue(claim)
local lease_end = tonumber(redis.pcall('hget', LOCK, own_field) or 0)
local had_field = lease_end and lease_end > now and redis.call('hdel', LOCK, own_field) == 1
local held = had_field and 1 or 0
local holders = read_holders((had_field or was_waiting) and not has_unanswered_take)

-- The claim may have a field that the client does not know: from an offer, or from a first take that arrived late.
for i = #holders, 1, -1 do
    if holders[i].id == claim then
        had_field, held = true, holders[i].token == own_token and 1 or held
        redis.call('hdel', LOCK, table.remove(holders, i).field)
    end
end
if had_field and not holders.unread and holders.mode ~= 'foreign' then
    -- The key must not outlast the leases that are left.
    local longest = 0
    for _, holder in ipairs(holders) do
        longest = math.max(longest, holder.left)
    end
    redis.call('pexpire', LOCK, integer_text(longest))
    holders.mode = holders[1] and holders.mode
end
if (had_field or redis.call('exists', ENTRIES) == 1) and not grant_or_clear(holders) then
    announce_free_key()
end
return held
