-- Removes the claim's hold or place. Returns 1 if it held `field`, which is '' when the client knows of no grant.
-- include shared.lua
local field, id, bar_ms = ARGV[1], ARGV[2], ARGV[3]
local held = redis.pcall('hdel', lock, field) == 1
if bar_ms then
    -- A take that got no reply may yet arrive. No packet lives longer than two minutes.
    redis.pcall('sadd', ended, id)
    call('pexpire', ended, string.format('%d', math.min(tonumber(bar_ms), 120000)))
end
if held and call('exists', places) == 0 then
    announce_free()
    return 1
end

-- include queue.lua

-- Hand-overs never leave the key free, so after a run of them other clients get a gap of a twentieth of its time.
local RUN_COUNT, RUN_MS, GAP_LEAST_MS, GAP_MOST_MS = 8, 100, 5, 50

local function open_gap(now)
    local count = call('hincrby', places, 'run', '1')
    call('hsetnx', places, 'began', whole(now))
    local age = count > RUN_COUNT and now - call('hget', places, 'began') or 0
    local head = age >= RUN_MS and first_place(now)
    local gap = whole(math.min(math.max(age / 20, GAP_LEAST_MS), GAP_MOST_MS))
    if not head or not tell(head.id, 'wake', head.round, gap) then
        return false
    end
    call('hdel', places, 'run', 'began')
    call('hset', places, 'gap', whole(now + gap))
    announce_free()
    return true
end

local now = now_ms()
if not held then
    leave_queue(id)
    local handed = read_holder() == id and call('del', lock) == 1
    if handed or call('exists', lock) == 0 and call('exists', places) == 1 then
        pass_on(now)
    end
    return 0
end
if not open_gap(now) then
    pass_on(now)
end
return 1
