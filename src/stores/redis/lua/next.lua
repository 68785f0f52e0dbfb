-- A fast path for the usual release in a busy queue. It does the same as the general path, or else writes nothing.
-- It needs a run of grants with no gap due, a first waiter that is exclusive and subscribed, no Redisson waiter, and a
-- primary that is neither in a cluster nor Dragonfly, and whose clock does not step back.
local is_usual_server = not (is_sharded or is_dragonfly or step_back_us)
local first = queue_count == 1 and is_usual_server and redis.call('lindex', QUEUE, '0')
if first then
    local state = redis.call('hmget', ENTRIES, 'run', 'began', first)
    local expires, its_round, holder = string.match(state[3] or '', '^(%d+) (%d+) 1 x (.*)$')
    local left = expires and state[1] and now - state[2] < RUN_MIN_MS and expires - now or 0
    local counts = left > 0 and redis.pcall('pubsub', 'numsub', release_channel, channel_of(first))
    if counts and counts[2] == 0 and counts[4] ~= 0 and read_role() == 'master' then
        if tonumber(state[1]) < RUN_MIN_COUNT then
            redis.call('hincrby', ENTRIES, 'run', '1')
        end
        redis.call('lpop', QUEUE)
        redis.call('hdel', ENTRIES, first)
        add_holder('x', first, time_text, holder, '1', integer_text(left))
        notify(first, 'offer', its_round, time_text)
        return 1
    end
end
