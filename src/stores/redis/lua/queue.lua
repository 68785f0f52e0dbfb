-- The queue of waiters.
local function read_entry(id)
    local expires, its_round, listens, mode, holder =
        string.match(redis.call('hget', ENTRIES, id) or '', '^(%d+) (%d+) (%d) (%w+) (.*)$')
    return {
        id = id, expires = tonumber(expires) or 0, round = its_round, listens = listens == '1',
        mode = mode, holder = holder,
    }
end

-- False if the claim's handle is known not to be subscribed on this server. Do not publish an offer just to get
-- PUBLISH's count: the offer would also reach a handle that is subscribed on another server.
local function is_subscribed(id)
    return redis.pcall('pubsub', 'numsub', channel_of(id))[2] ~= 0
end

local function remove_first(id)
    redis.call('lpop', QUEUE)
    redis.call('hdel', ENTRIES, id)
end

local function first_entry()
    while true do
        local id = redis.call('lindex', QUEUE, '0')
        local entry = id and read_entry(id)
        if not entry or entry.expires > now then
            return entry
        end
        remove_first(id)
    end
end

-- Grants the lock to waiters from the front of the queue, while their modes allow. Returns true if it stops at
-- `caller` or at the end of the queue. A grant expires when its queue entry would have, because the waiter counts its
-- lease from the request that wrote the entry. A waiter accepts an offer without another request, so only a server
-- that is known to be the primary sends an offer.
local function grant_to_waiters(holders, caller)
    local is_primary
    while admits(holders, holders.mode) do
        local entry = first_entry()
        if not entry or entry.id == caller then
            return true
        elseif not admits(holders, entry.mode) then
            break
        end
        remove_first(entry.id)
        local token = (not entry.listens or is_subscribed(entry.id)) and new_token()
        if token then
            grant(holders, entry.mode, entry.id, token, entry.holder, entry.expires - now)
            if is_primary == nil then
                is_primary = read_role() == 'master'
            end
        end
        if token and is_primary then
            notify(entry.id, 'offer', entry.round, token)
        else
            notify(entry.id, 'wake', entry.round, '0')
        end
    end
    return false
end

-- Returns true if it had an entry. It reads first, because after any write a full server would accept a new holder.
local function leave_queue(id)
    if redis.call('hexists', ENTRIES, id) == 1 then
        redis.call('hdel', ENTRIES, id)
        redis.call('lrem', QUEUE, '1', id)
        if redis.call('exists', QUEUE) == 0 then
            redis.call('del', ENTRIES)
        end
        return true
    end
end

-- Returns false if the key is free afterwards.
local function grant_or_clear(holders)
    grant_to_waiters(holders)
    if not holders.mode then
        redis.call('del', ENTRIES)
    end
    return holders.mode ~= nil
end
