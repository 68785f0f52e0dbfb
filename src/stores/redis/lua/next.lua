-- A short path for a busy queue, where each grant waits for this script. It grants to the first waiter if that is
-- exclusive and subscribed, no gap is due, and no Redisson client waits. In any other case it writes nothing.
local first = held_exclusive and not (has_no_queue or is_sharded or is_dragonfly) and redis.call('lindex', QUEUE, '0')
if first then
    local run, began, entry = unpack(redis.call('hmget', ENTRIES, 'run', 'began', first))
    local expires, its_round, holder = string.match(entry or '', '^(%d+) (%d+) 1 x (.*)$')
    local left = expires and expires - now or 0
    if left > 0 and tonumber(run) == RUN_MIN_COUNT and now - began < RUN_MIN_MS then
        local counts = redis.pcall('pubsub', 'numsub', release_channel, channel_of(first))
        if counts[2] == 0 and counts[4] ~= 0 and not redis.pcall('lindex', FAIR, '0') and read_role() == 'master' then
            redis.call('lpop', QUEUE)
            redis.call('hdel', ENTRIES, first)
            add_holder('x', first, time_text, holder, '1', integer_text(left))
            notify(first, 'offer', its_round, time_text)
            return 1
        end
    end
end
