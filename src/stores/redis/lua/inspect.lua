-- Returns {type, milliseconds left, waiters, token, 'PID HOST LABEL', holders, mode} for the earliest holder.
-- The token is '' unless the key is onelock's.
-- include publish.lua
-- include grant.lua
-- include now.lua
-- include token.lua
-- include holders.lua
-- include role.lua
-- include queue.lua

local waiters = 0
for _, id in ipairs(redis.call('lrange', QUEUE, '0', '-1')) do
    waiters = waiters + (read_entry(id).expires > now and 1 or 0)
end
local holders = read_holders()
local first = holders[1] or {token = '', holder = '', left = holders.left}
for _, holder in ipairs(holders) do
    first = holder.token < first.token and holder or first
end
return {redis.call('type', LOCK).ok, first.left, waiters, first.token, first.holder, #holders, holders.mode or ''}
