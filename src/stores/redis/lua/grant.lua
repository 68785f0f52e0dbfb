-- Writing a holder. Each run of a script pays for every function that it defines, so this comes only where needed.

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
