-- Granting to a waiter never leaves the key free, so clients that do not join the queue would never get it. A gap is a
-- time in which onelock's waiters do not take the key. Its state is in the hash of queue entries.
local GAP_MIN_MS, GAP_MAX_MS = 5, 50
local REDISSON_WAIT_MS, REDISSON_GAP_MIN_MS, REDISSON_MS_PER_GRANT, REDISSON_GAP_MAX_MS = 10, 10, 0.5, 200

local function count_subscribers(channel)
    local plain = redis.pcall('pubsub', 'numsub', channel)[2] or 0
    return is_sharded and math.max(plain, redis.pcall('pubsub', 'shardnumsub', channel)[2] or 0) or plain
end

-- The channel of the first waiter for Redisson's fair lock.
local function read_fair_channel()
    local id = redis.pcall('lindex', FAIR, '0')
    return type(id) == 'string' and release_channel .. ':' .. id
end

-- onelock's waiters also subscribe to Redisson's channel, and to a second channel so that they can be subtracted.
local function redisson_waits(fair_channel)
    local count = count_subscribers(release_channel)
    return count > 0 and count > count_subscribers('onelock:1:watch:' .. tagged)
        or fair_channel and count_subscribers(fair_channel) > 0
end

-- The gap for Redisson grows with the grants that were made while it waited. Returns nil if no gap is due yet.
local function gap_for_redisson(granted_ms, grants)
    local since = redis.call('hget', ENTRIES, 'awaited')
    if not since then
        since = granted_ms
        redis.call('hset', ENTRIES, 'awaited', integer_text(since))
    end
    local total = redis.call('hincrby', ENTRIES, 'passed', integer_text(grants))
    if now - since >= REDISSON_WAIT_MS then
        return math.min(REDISSON_GAP_MIN_MS + total * REDISSON_MS_PER_GRANT, REDISSON_GAP_MAX_MS)
    end
end

-- Clients that poll cannot be seen, so each long run of grants is followed by a gap of a twentieth of its time.
local function gap_after_run()
    local run = redis.call('hmget', ENTRIES, 'run', 'began')
    if not run[1] then
        redis.call('hset', ENTRIES, 'run', '1', 'began', integer_text(now))
    elseif tonumber(run[1]) < RUN_MIN_COUNT then
        redis.call('hincrby', ENTRIES, 'run', '1')
    elseif now - run[2] >= RUN_MIN_MS and first_entry() then
        return math.min(math.max((now - run[2]) / 20, GAP_MIN_MS), GAP_MAX_MS)
    end
end

-- False if the first waiter cannot be told when the gap ends.
local function start_gap(gap_ms)
    local head = first_entry()
    if head and not is_subscribed(head.id) then
        return false
    elseif head then
        notify(head.id, 'wake', head.round, integer_text(gap_ms))
    end
    redis.call('hdel', ENTRIES, 'run', 'began', 'awaited', 'passed')
    redis.call('hset', ENTRIES, 'gap', integer_text(now + gap_ms))
    return true
end
