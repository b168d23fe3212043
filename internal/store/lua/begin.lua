-- Begins a script: reads its fields in one command, lets a write take effect at most once, and lets nothing go on
-- top of a loss.
--
-- The head is 'epoch trusted count lastTick depth'. The epoch changes with each generation and each phase of a recovery.
-- sale.lua explains `trusted`. count numbers the runs that wrote what must not be lost, and depth is the orders queued.
--
-- EXPECTED  'epoch known own askAfter number deadline': the partition's epoch as the instance knows it; the highest
--           change count that it has seen, and that of its own last change; a time after which the server may be
--           another; and for a write, a number that rises with each use of its receipt, and a time
-- FIELDS    JSON: the head, the receipt, the instance's own field, and then those that the script needs
-- Reply     starts with the time, the change count, and after a change the instance's count before it
-- Fails     with SECKILL_UNSURE if the partition is not as expected; or with SECKILL_LATE and the time, if a write
--           comes after its deadline or after a later one
-- A second run of a write gets the reply that its receipt has kept.

local EXPECTED, FIELDS = ARGV[1], ARGV[2]
local HEAD_AT, RECEIPT_AT, MEMBER_AT, FIRST_FIELD = 1, 2, 3, 4

local fields = cjson.decode(FIELDS)
local found = call('HMGET', STATE, unpack(fields)) -- found[i] is the value of fields[i]
local epoch, trusted, count, last_tick, depth = match(found[HEAD_AT] or '', '^(%S+) (%x+) (%x+) (%x+) (%x+)')
local known_epoch, known, own, ask_after, write_number, deadline = match(EXPECTED, '^(%S+) (%x+) (%x+) (%x+) (%x+) (%x+)')

if write_number ~= '0' then
  if found[RECEIPT_AT] == write_number then
    call('HDEL', STATE, '') -- see primary.lua
    call('HSET', STATE, fields[RECEIPT_AT], found[RECEIPT_AT]) -- WAIT counts replicas only after a write
    local kept = call('HMGET', STATE, fields[RECEIPT_AT] .. KEPT_REPLY, fields[RECEIPT_AT] .. KEPT_ENTRY)
    return sub(kept[1], -2) == '\0' .. KEPT_ENTRY and kept or kept[1]
  end
  if found[RECEIPT_AT] and tonumber(write_number, 16) < tonumber(found[RECEIPT_AT], 16) or now > tonumber(deadline, 16) then
    return redis.error_reply('SECKILL_LATE ' .. now_text)
  end
  -- An instance's receipts go when it is struck off the roll, so its writes must stop too.
  if not found[MEMBER_AT] then return redis.error_reply(UNSURE) end
end

if epoch ~= known_epoch or count ~= known and tonumber(count, 16) < tonumber(known, 16)
  or found[MEMBER_AT] ~= own and tonumber(found[MEMBER_AT] or '0', 16) < tonumber(own, 16) then
  return redis.error_reply(UNSURE)
end

-- A restart or a failover takes a while, so only a call that follows a silence pays for asking.
if now > tonumber(ask_after, 16) then
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' or not find(info, 'master_replid:' .. (call('HGET', STATE, '#replid') or '?'), 1, true) then
    return redis.error_reply(UNSURE)
  end
end

local reply = {now_text, count, '', nil, nil, nil, nil, nil} -- with room, since growing a table costs as much as a command
local changed, sales -- see sale.lua
