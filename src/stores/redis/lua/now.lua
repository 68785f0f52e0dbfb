-- The time in milliseconds.
local now = tonumber(string.sub(new_token, 1, -4))

local function whole(number)
    return string.format('%.0f', number)
end
