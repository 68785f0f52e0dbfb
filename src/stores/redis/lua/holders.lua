-- Who holds the lock. It is included after the uncontended case, which then does not pay for defining it.

-- A list of holders, with their `mode`: 'x', 's', 'p' and a number, 'foreign', or nil if the key is free.
-- `left` is the milliseconds until a lease ends, or -1. A sharer's lease ends at its field's value, and those
-- that have ended are removed.
local function read_holders()
    local holders = {left = call('pttl', lock)}
    if holders.left == -2 then
        return holders
    end
    -- A sample first, because it may be a huge hash of the application's.
    local scan = holders.left >= 0 and redis.pcall('hscan', lock, '0') or {}
    local fields = scan[2] or {''}
    if scan[1] ~= '0' and string.find(fields[1] or 'onelock:1:', '^onelock:1:') then
        fields = call('hgetall', lock)
    end
    for i = 1, #fields, 2 do
        local mode, id, token, holder = string.match(fields[i], '^onelock:1:([xsp]%d*):(%x+:%d+) (%d+) (.*)')
        if not mode then
            return {mode = 'foreign', left = holders.left}
        end
        local left = mode == 'x' and holders.left or fields[i + 1] - now
        if left > 0 or mode == 'x' then
            holders[#holders + 1] = {id = id, token = token, holder = holder, field = fields[i], left = left}
            holders.mode, holders.left = mode, math.min(holders.left, left)
        else
            call('hdel', lock, fields[i])
        end
    end
    return holders
end

local function find_holder(holders, id)
    for i, holder in ipairs(holders) do
        if holder.id == id then
            return holder, i
        end
    end
end

local function admits(holders, mode)
    return not holders.mode or holders.mode == mode and (mode == 's' or #holders < (tonumber(mode:sub(2)) or 1))
end

-- Also renews a holder.
local function grant(holders, mode, id, token, holder, lease_ms)
    if mode == 'x' then
        add_holder(mode, id, token, holder, '1', whole(lease_ms))
    else
        add_holder(mode, id, token, holder, whole(now + lease_ms), whole(math.max(call('pttl', lock), lease_ms)))
    end
    holders.left = holders.mode and math.min(holders.left, lease_ms) or lease_ms
    holders[#holders + 1], holders.mode = {id = id}, mode
    return tonumber(token)
end
