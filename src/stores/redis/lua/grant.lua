-- Writing a holder. Defining a function takes time at each run of a script, so include files only where needed.
local clock = redis.call('time')

-- The time in microseconds, as text: Lua would print the number in exponent form. Dragonfly may give numbers.
local micros = clock[2] .. ''
local time_text = clock[1] .. string.sub('00000', #micros) .. micros
local is_dragonfly = micros ~= clock[2] or rawget(_G, 'dragonfly')

local function add_holder(mode, id, token, holder, value, keep_ms)
    local field = 'onelock:1:' .. mode .. ':' .. id .. ' ' .. token .. ' ' .. holder
    redis.call('hset', LOCK, field, value)
    if redis.pcall('pexpire', LOCK, keep_ms) ~= 1 then
        -- The account may lack the right, and then the lock would never expire. The second try raises the error.
        redis.call('hdel', LOCK, field)
        redis.call('pexpire', LOCK, keep_ms)
    end
end
