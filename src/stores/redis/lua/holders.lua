-- Reading and adding holders. Include this after the uncontended case, to keep that case fast.

-- Returns a list of holders, with their `mode`: 'x', 's', 'p' and a number, 'foreign', or nil if the key is free.
-- `left` is the milliseconds until the first lease ends, or -1. For a shared hold or a permit, the field's value is
-- the end of its lease. Expired holders are removed, which sets `had_expired`. With `may_sample`, only some of very
-- many holders are read, which sets `is_sample`.
local function read_holders(may_sample)
    local holders = {left = redis.call('pttl', LOCK)}
    if holders.left == -2 then
        return holders
    end
    -- A sample first, because the key may be a huge hash of the application's.
    local scan = holders.left >= 0 and redis.pcall('hscan', LOCK, '0', 'count', '32') or {}
    if scan.err and not string.find(scan.err, 'WRONGTYPE') then
        scan = redis.call('hscan', LOCK, '0') -- raises the error
    end
    local fields = scan[2] or {''}
    holders.is_sample = may_sample and scan[1] ~= '0'
    if not may_sample and scan[1] ~= '0' and string.find(fields[1] or 'onelock:1:', '^onelock:1:') then
        fields = redis.call('hgetall', LOCK)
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
            redis.call('hdel', LOCK, fields[i])
            holders.had_expired = true
        end
    end
    return holders
end

local function admits(holders, mode)
    return not holders.mode or holders.mode == mode and (mode == 's' or #holders < (tonumber(mode:sub(2)) or 1))
end

-- Also renews a holder.
local function grant(holders, mode, id, token, holder, lease_ms)
    if mode == 'x' then
        add_holder(mode, id, token, holder, '1', integer_text(lease_ms))
    else
        local keep_ms = math.max(redis.call('pttl', LOCK), lease_ms)
        add_holder(mode, id, token, holder, integer_text(now + lease_ms), integer_text(keep_ms))
    end
    holders.left = holders.mode and math.min(holders.left, lease_ms) or lease_ms
    holders[#holders + 1], holders.mode = {id = id}, mode
    return tonumber(token)
end
