-- Does a page of what is due: it expires overdue holds, strikes silent instances off the roll, and forgets ended
-- places. It picks the work itself, so more instances do not mean that any is done twice.
--
-- SKIP   how many due members to pass over: those that earlier pages left to Go
-- Reply  how many members it saw, and how many orders it expired; the lines to serve and the deletions to finish,
--        as a count and their members; then the events of the orders that it changed

local SKIP = ARGV[3]
local MEMBERS_AT_A_TIME = 32 -- up to 512 orders, which takes Redis a few milliseconds
local RECHECK_MS = 5000 -- for a block of a sale that is stopped, or in recovery's pause

local expired, done, left, order_in_hand = 0, {}, {}, {}

-- Returns when the block is next due, or nil.
local function sweep_block(name)
  local block = get(name)
  local sale_id = sale_id_in(block)
  local sale = sale_id and sale_of(sale_id)
  if not sale or sale.fault == NOT_FOUND then return nil end
  if sale.fault or is_held(sale) then return now + RECHECK_MS end

  local change_fields, next_due = {}, nil
  for index in string.gmatch(block, '\255(%x)') do change_fields[#change_fields + 1] = name .. '.' .. index end
  for i, change in ipairs(change_fields[1] and call('HMGET', STATE, unpack(change_fields)) or {}) do
    local order = sub(change or PENDING, 1, 1) == PENDING and read_order(name, block, change_fields[i], change, order_in_hand)
    if order and order.state == PENDING then
      local due_at = expire_if_due(sale, order)
      if due_at then next_due = math.min(next_due or due_at, due_at) else expired = expired + 1 end
    end
  end
  if sale.has_line and not next_due then changed[UNTOLD .. name] = false end
  return next_due
end

if not call('ZSCORE', DUE, '') or call('TYPE', QUEUE).ok ~= 'stream' then return redis.error_reply(UNSURE) end
local members = call('ZRANGEBYSCORE', DUE, '0', now_text, 'LIMIT', SKIP, MEMBERS_AT_A_TIME)
for _, member in ipairs(members) do
  local kind, name = sub(member, 1, 1), sub(member, 2)
  if kind == LINE_JOB or kind == DELETION_JOB then
    left[#left + 1] = member
  elseif kind == MEMBER_JOB then
    -- The caller is plainly alive, though a step of the clock may have made it look silent.
    if MEMBER .. name == fields[MEMBER_AT] then schedule(format('%d', now + RECHECK_MS), member) else strike_off(name) end
  elseif kind == ENDING_JOB then
    if sub(get(name) or '', 1, 1) == '-' then changed[name] = false end
    done[#done + 1] = member
  else
    local next_due = sweep_block(member)
    if next_due then schedule(format('%d', next_due), member) else done[#done + 1] = member end
  end
end
if done[1] then call('ZREM', DUE, unpack(done)) end

reply[4], reply[5], reply[6] = format('%d', #members), format('%d', expired), format('%d', #left)
for i = 1, #left do reply[6 + i] = left[i] end
return commit(nil, true)
