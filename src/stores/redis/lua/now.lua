-- The time in milliseconds.
local now = tonumber(string.sub(time_text, 1, -4))

local function whole(number)
    return string.format('%.0f', number)
end
