-- What every script on a lock begins with. docs/stores/redis.md describes the layout.
local lock, queue, places, ended = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call

-- The time in microseconds, as text: Lua would print the number in exponent form.
local function new_token()
    local time = call('time')
    return time[1] .. string.sub('00000' .. time[2], -6)
end

local function field_of(mode, id, token, holder)
    return 'onelock:1:' .. mode .. ':' .. id .. ' ' .. token .. ' ' .. holder
end

local function add_holder(field, value, keep_ms)
    call('hset', lock, field, value)
    if redis.pcall('pexpire', lock, keep_ms) ~= 1 then
        -- The account may lack the right, and the lock would never end. The second try raises the error.
        call('hdel', lock, field)
        call('pexpire', lock, keep_ms)
    end
end

-- Redisson's waiters sleep until they hear exactly this. An account may lack the right to say it.
local function announce_free()
    local tagged = string.find(lock, '{', 1, true) and lock or '{' .. lock .. '}'
    redis.pcall('publish', 'redisson_lock__channel:' .. tagged, '0')
    if ARGV[#ARGV] == 'sharded' then
        redis.pcall('spublish', 'redisson_lock__channel:' .. tagged, '0')
    end
end
