-- The queue of waiters.
local function read_place(id)
    local expires, round, listens, mode, holder =
        string.match(call('hget', places, id) or '', '^(%d+) (%d+) (%d) (%w+) (.*)$')
    return {
        id = id, expires = tonumber(expires) or 0, round = round, listens = listens == '1', mode = mode, holder = holder,
    }
end

-- False if nobody is subscribed for the claim's handle.
local function tell(id, news, round, number)
    local handle, serial = string.match(id, '^(%x+):(%d+)$')
    local message = table.concat({news, serial, round, number, lock}, ' ')
    return redis.pcall('publish', 'onelock:1:news:' .. handle, message) ~= 0
end

local function drop_head(id)
    call('lpop', queue)
    call('hdel', places, id)
end

local function first_place()
    while true do
        local id = call('lindex', queue, '0')
        local place = id and read_place(id)
        if not place or place.expires > now then
            return place
        end
        drop_head(id)
    end
end

-- Grants the lock to waiters from the front, while they fit and are not `asker`. True if it is the asker's turn.
-- A lease is what was left of the place, because its waiter counts from the request that renewed that.
local function hand_over(holders, asker)
    while admits(holders, holders.mode) do
        local place = first_place()
        if not place or place.id == asker then
            return true
        elseif not admits(holders, place.mode) then
            break
        end
        drop_head(place.id)
        local token = new_token()
        if tell(place.id, 'offer', place.round, token) or not place.listens then
            grant(holders, place.mode, place.id, token, place.holder, place.expires - now)
        end
    end
    return false
end

local function leave_queue(id)
    if call('hdel', places, id) == 1 then
        call('lrem', queue, '1', id)
        if call('exists', queue) == 0 then
            call('del', places)
        end
    end
end

local function pass_on(holders)
    hand_over(holders)
    if not holders.mode then
        call('del', places)
        announce_free()
    end
end
