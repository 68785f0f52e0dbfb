-- Writing a holder. Each run of a script pays for every function that it defines, so this comes only where needed.
local clock = call('time')

-- The time in microseconds, as text: Lua would print the number in exponent form.
local new_token = clock[1] .. string.sub('00000', #clock[2]) .. clock[2]

local function add_holder(mode, id, token, holder, value, keep_ms)
    local field = 'onelock:1:' .. mode .. ':' .. id .. ' ' .. token .. ' ' .. holder
    call('hset', lock, field, value)
    if redis.pcall('pexpire', lock, keep_ms) ~= 1 then
        -- The account may lack the right, and the lock would never end. The second try raises the error.
        call('hdel', lock, field)
        call('pexpire', lock, keep_ms)
    end
end
