-- An id is the handle's 32 digits, a colon and a serial.
local function channel_of(id)
    return 'onelock:1:news:' .. string.sub(id, 1, 32)
end

local function notify(id, kind, its_round, number)
    local message = kind .. ' ' .. string.sub(id, 34) .. ' ' .. its_round .. ' ' .. number .. ' ' .. LOCK
    redis.pcall('publish', channel_of(id), message)
end
