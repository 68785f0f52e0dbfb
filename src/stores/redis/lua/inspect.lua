-- Returns {type, milliseconds left, waiters, token, 'PID HOST LABEL', holders, mode} for the earliest holder.
-- The token is '' unless the key is onelock's. With an argument, three items follow for each holder and waiter:
-- 1 if it holds, since when in Unix milliseconds or 0, and 'PID HOST LABEL'.
-- include time.lua
-- include grant.lua
-- include now.lua
-- include valkey.lua
-- include keep.lua
-- include token.lua
-- include holders.lua
-- include role.lua
-- include notify.lua
-- include queue.lua

local holders = read_holders()
local reply = {redis.call('type', LOCK).ok, holders.left, 0, '', '', #holders, holders.mode or ''}

local function add_claim(holds, since, holder)
    if ARGV[1] then
        table.insert(reply, holds)
        table.insert(reply, since)
        table.insert(reply, holder)
    end
end

for i, holder in ipairs(holders) do
    if i == 1 or holder.token < reply[4] then
        reply[2], reply[4], reply[5] = holder.left, holder.token, holder.holder
    end
    add_claim(1, math.floor(holder.token / 1000), holder.holder)
end
for _, id in ipairs(redis.call('lrange', QUEUE, '0', '-1')) do
    local entry = read_entry(id)
    if entry.expires > now then
        local span = tonumber(string.sub(entry.round, 1, -11)) -- see ROUND in layout.h
        reply[3] = reply[3] + 1
        add_claim(0, span and entry.expires - span or 0, entry.holder)
    end
end
return reply
