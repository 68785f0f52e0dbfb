-- What every script on a lock begins with. docs/stores/redis.md describes the layout.
local lock, queue, places, ended = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call
local MARK = 'onelock:1:x:'

-- The time in microseconds, as text: Lua would print the number in exponent form.
local function new_token()
    local time = call('time')
    return time[1] .. string.sub('00000' .. time[2], -6)
end

local function grant(id, token, holder, lease_ms)
    call('hset', lock, MARK .. id .. ' ' .. token .. ' ' .. holder, '1')
    call('pexpire', lock, lease_ms)
    return tonumber(token)
end

-- Redisson's waiters sleep until they hear exactly this. An account may lack the right to say it.
local function announce_free()
    local tagged = string.find(lock, '{', 1, true) and lock or '{' .. lock .. '}'
    redis.pcall('publish', 'redisson_lock__channel:' .. tagged, '0')
end
