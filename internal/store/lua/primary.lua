-- Ends the run on a replica, which would otherwise answer with data that may be stale. It finds out by a delete
-- of nothing. That also lets the script's writes pass on a full Redis, which refuses only a first write that can
-- grow memory. So payments, operators and the worker go on there.

local write_refusal = redis.pcall('HDEL', STATE, '')
write_refusal = type(write_refusal) == 'table' and write_refusal.err or ''
if find(write_refusal, 'READONLY') or find(write_refusal, 'non local key') then return redis.error_reply(write_refusal) end
