-- Removes the claim's hold or place. Returns 1 if it held `own_field`, whose token is 0 if no grant is known of.
-- include shared.lua
-- include announce.lua
local own_field, bar_ms = ARGV[1], ARGV[2]
local CLAIM = ':(%x+:%d+) '
local held_alone = string.sub(own_field, 11, 11) == 'x' and redis.pcall('hdel', lock, own_field) == 1
if bar_ms and bar_ms ~= 'sharded' then
    -- A take that got no reply may yet arrive. No packet lives longer than two minutes.
    redis.pcall('sadd', ended, string.match(own_field, CLAIM))
    call('pexpire', ended, string.format('%d', math.min(tonumber(bar_ms), 120000)))
end
if held_alone and call('exists', places) == 0 then
    announce_free()
    return 1
end

-- include grant.lua
-- include now.lua
-- include holders.lua
-- include queue.lua

-- Hand-overs never leave the key free, so after a run of them other clients get a gap of a twentieth of its time.
local RUN_COUNT, RUN_MS, GAP_LEAST_MS, GAP_MOST_MS = 8, 100, 5, 50

local function open_gap()
    local run = call('hmget', places, 'run', 'began')
    if not run[1] then
        call('hset', places, 'run', '1', 'began', whole(now))
        return false
    elseif tonumber(run[1]) < RUN_COUNT then
        call('hincrby', places, 'run', '1')
        return false
    end
    local age = now - run[2]
    local head = age >= RUN_MS and first_place()
    if not head or not is_heard(head.id) then
        return false
    end
    local gap = whole(math.min(math.max(age / 20, GAP_LEAST_MS), GAP_MOST_MS))
    tell(head.id, 'wake', head.round, gap)
    call('hdel', places, 'run', 'began')
    call('hset', places, 'gap', whole(now + gap))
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
local holders = read_holders()
local own, index = find_holder(holders, claim)
if own then
    call('hdel', lock, own.field)
    table.remove(holders, index)
    -- The key must not outlast the leases that are left.
    local longest = 0
    for _, holder in ipairs(holders) do
        longest = math.max(longest, holder.left)
    end
    call('pexpire', lock, whole(longest))
    holders.mode = holders[1] and holders.mode
end
if own or call('exists', places) == 1 then
    pass_on(holders)
end
return own and own.field == own_field and 1 or 0
