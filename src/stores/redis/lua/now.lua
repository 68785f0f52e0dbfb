-- The time in milliseconds.
local now = tonumber(string.sub(time_text, 1, -4))

local function integer_text(number)
    return string.format('%.0f', number)
end
