-- The queue of waiters.
local function read_place(id)
    local expires, round, listens, mode, holder =
        string.match(redis.call('hget', PLACES, id) or '', '^(%d+) (%d+) (%d) (%w+) (.*)$')
    return {
        id = id, expires = tonumber(expires) or 0, round = round, listens = listens == '1',
        mode = mode, holder = holder,
    }
end

-- An id is the handle's 32 digits, a colon and a serial.
local function channel_of(id)
    return 'onelock:1:news:' .. string.sub(id, 1, 32)
end

-- False if the claim's handle is known not to be subscribed on this server. It may be on another, which messages
-- reach too, so an offer must not be published just to count its listeners.
local function is_heard(id)
    return redis.pcall('pubsub', 'numsub', channel_of(id))[2] ~= 0
end

local function tell(id, news, round, number)
    local message = news .. ' ' .. string.sub(id, 34) .. ' ' .. round .. ' ' .. number .. ' ' .. LOCK
    redis.pcall('publish', channel_of(id), message)
end

local function drop_head(id)
    redis.call('lpop', QUEUE)
    redis.call('hdel', PLACES, id)
end

local function first_place()
    while true do
        local id = redis.call('lindex', QUEUE, '0')
        local place = id and read_place(id)
        if not place or place.expires > now then
            return place
        end
        drop_head(id)
    end
end

-- Grants the lock to waiters from the front, while they fit and are not `asker`. True if it is the asker's turn.
-- A lease is what was left of the place, because its waiter counts from the request that renewed that.
-- A waiter takes an offer without asking, so only a server that is known to be the primary makes one.
local function hand_over(holders, asker)
    local is_primary
    while admits(holders, holders.mode) do
        local place = first_place()
        if not place or place.id == asker then
            return true
        elseif not admits(holders, place.mode) then
            break
        end
        drop_head(place.id)
        local token = (not place.listens or is_heard(place.id)) and new_token()
        if token then
            grant(holders, place.mode, place.id, token, place.holder, place.expires - now)
            if is_primary == nil then
                is_primary = read_role() == 'master'
            end
        end
        if token and is_primary then
            tell(place.id, 'offer', place.round, token)
        else
            tell(place.id, 'wake', place.round, '0')
        end
    end
    return false
end

-- It reads first, because after any write a full server would accept a new holder.
local function leave_queue(id)
    if redis.call('hexists', PLACES, id) == 1 then
        redis.call('hdel', PLACES, id)
        redis.call('lrem', QUEUE, '1', id)
        if redis.call('exists', QUEUE) == 0 then
            redis.call('del', PLACES)
        end
    end
end

local function pass_on(holders)
    hand_over(holders)
    if not holders.mode then
        redis.call('del', PLACES)
        announce_free()
    end
end
