-- A short path for the usual release in a busy queue. It does the same as the general path, or else writes nothing.
-- It needs a long run of grants with no gap due, a first waiter that is exclusive and subscribed, no Redisson waiter,
-- and a primary that is neither in a cluster nor Dragonfly.
local first = held_exclusive and not (has_no_queue or is_sharded or is_dragonfly) and redis.call('lindex', QUEUE, '0')
if first then
    local run, began, entry = unpack(redis.call('hmget', ENTRIES, 'run', 'began', first))
    local expires, its_round, holder = string.match(entry or '', '^(%d+) (%d+) 1 x (.*)$')
    local left = expires and expires - now or 0
    if left > 0 and tonumber(run) == RUN_MIN_COUNT and now - began < RUN_MIN_MS then
        local counts = redis.pcall('pubsub', 'numsub', release_channel, channel_of(first))
        local has_no_redisson = counts[2] == 0 and not redis.pcall('lindex', FAIR, '0')
        if has_no_redisson and counts[4] ~= 0 and read_role() == 'master' then
            redis.call('lpop', QUEUE)
            redis.call('hdel', ENTRIES, first)
            add_holder('x', first, time_text, holder, '1', integer_text(left))
            notify(first, 'offer', its_round, time_text)
            return 1
        end
    end
end
