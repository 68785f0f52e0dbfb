-- Returns {type, milliseconds left, waiters, token, 'PID HOST LABEL'}; the last two are '' unless it is onelock's.
-- include shared.lua

-- include queue.lua

local now = now_ms()
local waiters = 0
for _, id in ipairs(call('lrange', queue, '0', '-1')) do
    waiters = waiters + (read_place(id).expires > now and 1 or 0)
end
local _, token, holder = read_holder()
return {call('type', lock).ok, call('pttl', lock), waiters, token or '', holder or ''}
