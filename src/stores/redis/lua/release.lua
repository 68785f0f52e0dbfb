-- Removes the claim's hold or place. Returns 1 if it held `own_field`, whose token is 0 if no grant is known of.
-- include announce.lua
local own_field, bar_ms = ARGV[1], ARGV[2]
local CLAIM = ':(%x+:%d+) '
local held_alone = string.sub(own_field, 11, 11) == 'x' and redis.pcall('hdel', LOCK, own_field) == 1
local has_unanswered_take = bar_ms and bar_ms ~= 'sharded'
if has_unanswered_take then
    -- A take that got no reply may yet arrive. No packet lives longer than two minutes.
    local keep_ms = string.format('%d', math.min(tonumber(bar_ms), 120000))
    redis.call('pexpire', ENDED, keep_ms) -- a full server refuses SADD only as a script's first write
    redis.pcall('sadd', ENDED, string.match(own_field, CLAIM))
    redis.call('pexpire', ENDED, keep_ms)
end
if held_alone and redis.call('exists', PLACES) == 0 then
    announce_free()
    return 1
end

-- include grant.lua
-- include now.lua
-- include token.lua
-- include holders.lua
-- include role.lua
-- include queue.lua

-- Hand-overs never leave the key free, so after a run of them other clients get a gap of a twentieth of its time.
local RUN_COUNT, RUN_MS, GAP_LEAST_MS, GAP_MOST_MS = 8, 100, 5, 50

local function open_gap()
    local run = redis.call('hmget', PLACES, 'run', 'began')
    if not run[1] then
        redis.call('hset', PLACES, 'run', '1', 'began', whole(now))
        return false
    elseif tonumber(run[1]) < RUN_COUNT then
        redis.call('hincrby', PLACES, 'run', '1')
        return false
    end
    local age = now - run[2]
    local head = age >= RUN_MS and first_place()
    if not head or not is_heard(head.id) then
        return false
    end
    local gap = whole(math.min(math.max(age / 20, GAP_LEAST_MS), GAP_MOST_MS))
    tell(head.id, 'wake', head.round, gap)
    redis.call('hdel', PLACES, 'run', 'began')
    redis.call('hset', PLACES, 'gap', whole(now + gap))
    announce_free()
    return true
end

if held_alone then
    if not open_gap() then
        pass_on({})
    end
    return 1
end

local claim = string.match(own_field, CLAIM)
leave_queue(claim)
local holders = read_holders(not has_unanswered_take)
if holders.is_sample then
    -- With other holders and no waiter, there is nothing to pass on.
    local ends = #holders > 1 and redis.call('exists', PLACES) == 0 and redis.call('hget', LOCK, own_field)
    if ends and tonumber(ends) > now then
        return redis.call('hdel', LOCK, own_field)
    end
    holders = read_holders()
end

-- A first take that arrived late may have given the claim a second field.
local had_field, held = false, 0
for i = #holders, 1, -1 do
    if holders[i].id == claim then
        had_field, held = true, holders[i].field == own_field and 1 or held
        redis.call('hdel', LOCK, table.remove(holders, i).field)
    end
end
if had_field then
    -- The key must not outlast the leases that are left.
    local longest = 0
    for _, holder in ipairs(holders) do
        longest = math.max(longest, holder.left)
    end
    redis.call('pexpire', LOCK, whole(longest))
    holders.mode = holders[1] and holders.mode
end
if had_field or redis.call('exists', PLACES) == 1 then
    pass_on(holders)
end
return held
