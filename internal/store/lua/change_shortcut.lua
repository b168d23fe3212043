-- Begins a batch of changes, and makes those in which there is nothing to decide: the order is in the state that the change
-- expects, and in time, and no quota or line needs to hear of it. That is most of them. It costs Redis less than
-- change.lua, which gets only the others, and often ends the run before that is even defined. change.go is Go's side.
--
-- FIELDS   for each change, its order's block and the field of the order's change
-- ACTIONS  two bytes for each change: one of the numbers below, and the order's index in its block. It adds AGAIN to the
--          number if an earlier change in the batch is of the same order.
-- OPTIONS  JSON, or empty: by the position of a change, its `owners`, and what else it was `given`: a payment or a deadline
-- Reply    what change.lua says of the others, and ''. Then the queue's entry, which starts with an event for each of these.

local ACTIONS, OPTIONS = ARGV[3], ARGV[4]
local CONFIRM, CONFIRM_LATE, EXTEND = 1, 2, 3
local CANCEL, CANCEL_OFF, REFUND, REFUND_OFF = 4, 5, 6, 7 -- OFF writes the units off
local AGAIN = 8

local actions, options = {string.byte(ACTIONS, 1, -1)}, OPTIONS ~= '' and cjson.decode(OPTIONS)
local changes_left, units_owed = {}, {} -- their positions; and a buyer's field, units, ... that are still to be taken back

do
  local events_made, n, marks, buyer_fields, units, returns = {}, 0, {}, {}, {}, 0
  local sale, sale_id_in_hand
  for i = 1, #actions / 2 do
    local at = 2 * i + (FIRST_FIELD - 2)
    local action, index, name, field = actions[2 * i - 1], actions[2 * i], fields[at], fields[at + 1]
    local mark = marks[index]
    if not mark then
      mark = '\255' .. sub(field, -1)
      marks[index] = mark
    end
    local state, sale_id, record, quantity, user, created_at, updated_at, expires_at, stock, flags, payment =
      parts_of_order(name, found[at], mark, found[at + 1])
    if state and sale_id ~= sale_id_in_hand then sale, sale_id_in_hand = sale_of(sale_id), sale_id end

    local to
    if state and not sale.fault and (not options or (options.owners[i] or user) == user) then
      local given = options and options.given[i]
      if state == PENDING and now < expires_at + 0 then
        if action == CONFIRM or action == CONFIRM_LATE then
          to, payment = CONFIRMED, given or ''
        elseif action == EXTEND and given + 0 > expires_at + 0 then
          to, expires_at = PENDING, given
        elseif action == CANCEL then
          to = CANCELLED
        end
      elseif state == CONFIRMED and action == REFUND and (given or payment) == payment then
        to = REFUNDED
      end
    end

    if to and (action < CANCEL or not (sale.has_waiting or find(record, '\253', 1, true))) then
      if to ~= PENDING then
        updated_at, stock = now_text, sale.stock
        if state == PENDING then sale.pending = sale.pending - quantity end
      end
      if action >= CANCEL then
        sale.remaining, returns = sale.remaining + quantity, returns + 1
        buyer_fields[returns], units[returns] = BUYER .. sale_id .. '\0' .. user, quantity
      end
      if sale.entry then sale.changed, sale.entry = true, false end
      local change = to .. ' ' .. created_at .. ' ' .. updated_at .. ' ' .. expires_at .. ' ' .. stock .. ' ' .. flags .. ' ' .. payment
      n = n + 1
      writes[2 * n - 1] = field
      writes[2 * n] = change
      events_made[n] = '- ' .. name .. ' 0 0 0 ' .. sale_id .. record .. change -- see order.lua's event_of
    else
      changes_left[#changes_left + 1] = i
    end
  end
  entry, entry_orders, n = n > 0 and events_made or nil, n, 2 * n

  -- Most who give a unit back have only that one, and then their entry needs no parsing. buyer.lua describes it.
  local entries = returns > 0 and call('HMGET', STATE, unpack(buyer_fields))
  for i = 1, returns do
    local emptied, had_one = string.gsub(units[i] == 1 and entries[i] or '', '^1 ', '0 ')
    if had_one == 1 then
      writes[n + 1] = buyer_fields[i]
      writes[n + 2] = emptied
      n = n + 2
    else
      units_owed[#units_owed + 1] = buyer_fields[i]
      units_owed[#units_owed + 1] = units[i]
    end
  end
  written = n
end

if not (changes_left[1] or units_owed[1]) then
  reply[4] = ''
  return commit(nil, true)
end
