-- Removes the claim's hold or queue entry. Returns 1 if it held the lock with the token in `own_field`, which is 0 if
-- the client knows of no grant.
-- include publish.lua
local own_field, guard_ms = ARGV[1], ARGV[2]
local CLAIM = ':(%x+:%d+) '
local held_exclusive = string.sub(own_field, 11, 11) == 'x' and redis.pcall('hdel', LOCK, own_field) == 1
local has_unanswered_take = guard_ms and guard_ms ~= 'sharded'
if has_unanswered_take then
    -- A take that got no reply may still arrive. No packet lives longer than two minutes.
    local keep_ms = string.format('%d', math.min(tonumber(guard_ms), 120000))
    redis.call('pexpire', ENDED, keep_ms) -- a full server refuses SADD only as a script's first write
    redis.pcall('sadd', ENDED, string.match(own_field, CLAIM))
    redis.call('pexpire', ENDED, keep_ms)
end
if held_exclusive and redis.call('exists', ENTRIES) == 0 then
    publish_release()
    return 1
end

-- include grant.lua
-- include now.lua
-- include token.lua
-- include holders.lua
-- include role.lua
-- include queue.lua

-- Granting to a waiter never leaves the key free, so clients that do not queue would never get it. After a long run of
-- such grants, the key stays free for a gap of a twentieth of the run's time.
local RUN_MIN_COUNT, RUN_MIN_MS, GAP_MIN_MS, GAP_MAX_MS = 8, 100, 5, 50

local function start_gap()
    local run = redis.call('hmget', ENTRIES, 'run', 'began')
    if not run[1] then
        redis.call('hset', ENTRIES, 'run', '1', 'began', integer_text(now))
        return false
    elseif tonumber(run[1]) < RUN_MIN_COUNT then
        redis.call('hincrby', ENTRIES, 'run', '1')
        return false
    end
    local age = now - run[2]
    local head = age >= RUN_MIN_MS and first_entry()
    if not head or not is_subscribed(head.id) then
        return false
    end
    local gap = integer_text(math.min(math.max(age / 20, GAP_MIN_MS), GAP_MAX_MS))
    notify(head.id, 'wake', head.round, gap)
    redis.call('hdel', ENTRIES, 'run', 'began')
    redis.call('hset', ENTRIES, 'gap', integer_text(now + gap))
    publish_release()
    return true
end

if held_exclusive then
    if not start_gap() then
        grant_or_publish({})
    end
    return 1
end

local claim, token = string.match(own_field, CLAIM .. '(%d+)')
leave_queue(claim)
local holders = read_holders(not has_unanswered_take)
if holders.is_sample then
    -- With other holders and no waiter, there is nothing to grant or publish.
    local ends = #holders > 1 and redis.call('exists', ENTRIES) == 0 and redis.call('hget', LOCK, own_field)
    if ends and tonumber(ends) > now then
        return redis.call('hdel', LOCK, own_field)
    end
    holders = read_holders()
end

-- A first take that arrived late may have given the claim a second field.
local had_field, held = false, 0
for i = #holders, 1, -1 do
    if holders[i].id == claim then
        had_field, held = true, holders[i].token == token and 1 or held
        redis.call('hdel', LOCK, table.remove(holders, i).field)
    end
end
if had_field then
    -- The key must not outlast the leases that are left.
    local longest = 0
    for _, holder in ipairs(holders) do
        longest = math.max(longest, holder.left)
    end
    redis.call('pexpire', LOCK, integer_text(longest))
    holders.mode = holders[1] and holders.mode
end
if had_field or redis.call('exists', ENTRIES) == 1 then
    grant_or_publish(holders)
end
return held
