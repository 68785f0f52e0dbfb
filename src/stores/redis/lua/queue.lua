-- The queue of waiters. It is included after the uncontended case, which then does not pay for defining it.
local function now_ms()
    local time = call('time')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function whole(number)
    return string.format('%.0f', number)
end

-- The claim that holds the lock, its token and the rest of its field; nil if the key is free or not onelock's.
local function read_holder()
    if redis.pcall('hlen', lock) ~= 1 then
        return nil
    end
    return string.match(call('hkeys', lock)[1], '^' .. MARK .. '(%x+:%d+) (%d+) (.*)$')
end

local function read_place(id)
    local expires, round, listens, holder = string.match(call('hget', places, id) or '', '^(%d+) (%d+) (%d) (.*)$')
    return {id = id, expires = tonumber(expires) or 0, round = round, listens = listens == '1', holder = holder}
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

local function first_place(now)
    while true do
        local id = call('lindex', queue, '0')
        local place = id and read_place(id)
        if not place or place.expires > now then
            return place
        end
        drop_head(id)
    end
end

-- Grants the free lock to the first waiter that is still there, unless that is `asker`.
-- Its lease is what was left of its place, because it counts from the request that renewed that.
local function hand_over(now, asker)
    while true do
        local place = first_place(now)
        if not place or place.id == asker then
            return false
        end
        drop_head(place.id)
        local token = new_token()
        if tell(place.id, 'offer', place.round, token) or not place.listens then
            grant(place.id, token, place.holder, whole(place.expires - now))
            return true
        end
    end
end

local function leave_queue(id)
    if call('hdel', places, id) == 1 then
        call('lrem', queue, '1', id)
        if call('exists', queue) == 0 then
            call('del', places)
        end
    end
end

local function pass_on(now)
    if not hand_over(now) then
        call('del', places)
        announce_free()
    end
end
