-- Keeps the roll: the instances that must answer a roll call, each after a space.

local RECEIPTS_AT_A_TIME = 64

local function set_listed(member, is_listed)
  local roll = call('HGET', STATE, '#roll') or ''
  local first, last = find(roll, ' ' .. member, 1, true)
  if is_listed and not first then call('HSET', STATE, '#roll', roll .. ' ' .. member) end
  if first and not is_listed then call('HSET', STATE, '#roll', sub(roll, 1, first - 1) .. sub(roll, last + 1)) end
end

-- Forgets an instance. The highest count that any such one had stands in for them all, so that one which was only
-- silent can tell that it has lost nothing.
local function strike_off(member)
  local its_count, pruned = unpack(call('HMGET', STATE, MEMBER .. member, '#pruned'))
  if its_count and tonumber(its_count, 16) > tonumber(pruned or '0', 16) then call('HSET', STATE, '#pruned', its_count) end
  call('HDEL', STATE, MEMBER .. member)
  call('ZREM', DUE, MEMBER_JOB .. member)
  set_listed(member, false)
  local receipts, done = {}, 0
  repeat
    for i = 1, RECEIPTS_AT_A_TIME do
      local receipt = RECEIPT .. member .. '.' .. (done + i - 1)
      receipts[3 * i - 2], receipts[3 * i - 1], receipts[3 * i] = receipt, receipt .. KEPT_REPLY, receipt .. KEPT_ENTRY
    end
    done = done + RECEIPTS_AT_A_TIME
  until call('HDEL', STATE, unpack(receipts)) == 0
end
