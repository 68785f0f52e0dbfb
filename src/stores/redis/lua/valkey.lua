-- From version 9.1, Valkey estimates the time between two readings of the system's clock. The estimate can be up to
-- 1 ms ahead, and then the time steps back. So if a hold ends within that time, its token is kept.
local step_back_us = (rawget(redis, 'VALKEY_VERSION_NUM') or 0) >= 0x090100 and 1000
