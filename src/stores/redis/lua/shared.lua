-- What every script on a lock begins with. docs/stores/redis.md describes the layout.
local lock, queue, places, ended = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call
