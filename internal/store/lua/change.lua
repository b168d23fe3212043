-- Confirms, cancels, refunds and extends orders.
--
-- FIELDS   for each change, its order's block and the field of the order's change
-- ACTIONS  a byte for each change: one of the letters below
-- OPTIONS  JSON, or empty: by the position of a change, the `owners`, `payments` and `deadlines` that it was given
-- Reply    for each change a code, and the order as it now stands, as an event, if it is the caller's to see.
--          An event that is new is in the queue's entry, which follows the reply. In its place is a '+' for each of the
--          entry's events since the last such one, up to this.
-- Codes    OK, ORDER_STATE, ALREADY_PAID, NO_ORDER, PAUSED; BUSY or DAMAGED, joined to the sale's ID if that is known;
--          and for a late payment, what seckill.lua may say

local ACTIONS, OPTIONS = ARGV[3], ARGV[4]
local CONFIRM, CONFIRM_LATE, EXTEND = 'c', 'l', 'e'
local CANCEL, CANCEL_OFF, REFUND, REFUND_OFF = 'x', 'X', 'r', 'R' -- the capitals write the units off

-- An Expired order has given its units back, so it is judged as a purchase is, and does not overtake the line.
local function judge_late_payment(sale, order)
  local claims = quotas().claims_in(sale, order.record)
  local function judge()
    local buyer = buyers().read(BUYER .. sale.id .. '\0' .. order.user)
    return decide(sale, {held = buyer.held, orders = 0}, order.quantity, claims) -- it is no further order
  end
  local verdict = judge()
  if verdict ~= OK or not sale.line_is_due then return verdict end
  local served, can_go_on = serving().serve(sale, decide)
  return served and judge() or can_go_on and LINE_FIRST or sale.stop or BUSY
end

local function confirm(sale, order, is_late, payment)
  if order.state == CONFIRMED or order.state == REFUNDED then
    if payment and order.payment ~= '' then return payment == match(order.payment, '^[^\254]*') and OK or ALREADY_PAID end
    return order.state == CONFIRMED and OK or ORDER_STATE
  end
  if order.state == PENDING and not is_late then expire_if_due(sale, order) end
  local verdict = order.state == PENDING and OK or order.state == EXPIRED and is_late and judge_late_payment(sale, order) or ORDER_STATE
  if verdict == OK then
    order.payment = payment or ''
    local buyer = move(sale, order, CONFIRMED)
    if buyer and sale.has_waiting then line().end_place_if_satisfied(sale, buyer) end
  elseif order.state == EXPIRED and (is_late or payment) and verdict ~= LINE_FIRST and verdict ~= PAUSED and verdict ~= BUSY then
    move(sale, order, CANCELLED) -- the host will give the money back, so no repeat may get the unit
  end
  return verdict
end

-- Cancels or refunds an order, as `to` says.
local function give_back(sale, order, from, to, writing_off)
  if order.state == to then return writing_off and not is_written_off(order) and ORDER_STATE or OK end
  if order.state == PENDING and from == PENDING then expire_if_due(sale, order) end
  if order.state ~= from then return ORDER_STATE end
  move(sale, order, to, writing_off)
  return OK
end

local function refund(sale, order, writing_off, payment)
  if payment and order.payment ~= '' and payment ~= match(order.payment, '^[^\254]*') then return ALREADY_PAID end
  if not payment or order.state == CONFIRMED or order.state == REFUNDED then
    return give_back(sale, order, CONFIRMED, REFUNDED, writing_off)
  end
  -- The reversal has come before its payment, which must now find the order closed.
  if order.state == PENDING then expire_if_due(sale, order) end
  if order.state == EXPIRED then move(sale, order, CANCELLED) end
  return give_back(sale, order, PENDING, CANCELLED, writing_off)
end

local function apply(action, sale, order, payment, new_deadline)
  if action == CONFIRM or action == CONFIRM_LATE then return confirm(sale, order, action == CONFIRM_LATE, payment) end
  if action == CANCEL or action == CANCEL_OFF then return give_back(sale, order, PENDING, CANCELLED, action == CANCEL_OFF) end
  if action == REFUND or action == REFUND_OFF then return refund(sale, order, action == REFUND_OFF, payment) end
  if action ~= EXTEND or order.state ~= PENDING or not expire_if_due(sale, order) then return ORDER_STATE end
  if new_deadline > order.expires_at + 0 then extend(sale, order, new_deadline) end
  return OK
end

-- Most changes are the payment of a hold that is as it was made, and in time. That moves no units, and needs little of the
-- order. This returns whether it has confirmed it.
local function confirm_in_time(block, field, payment)
  local header, created_at, expires_at, sale_id = match(block, '^([^ ]+ [^ ]+ ([0-9]+) ([0-9]+) [0-9]+ ([^\255]*))')
  local sale = header and now < expires_at + 0 and (sales_by_id[sale_id] or sale_of(sale_id))
  local first = sale and not sale.fault and find(block, '\255' .. sub(field, -1), #header, true)
  local record = first and sub(block, first, find(block, '\255', first + 1, true) or 0)
  local quantity = record and match(record, '^..([0-9]+)')
  if not quantity then return false end
  local change = CONFIRMED .. ' ' .. created_at .. ' ' .. now_text .. ' ' .. expires_at .. ' ' .. sale.stock .. ' - ' .. payment
  sale.pending, changed[field] = sale.pending - quantity, change
  enqueue(sale, header .. record .. change, 1)
  return true
end

local order_in_hand = {}

-- Returns the code, and the order's event unless it has queued that.
local function change_one(block, field, stored_change, action, owner, payment, new_deadline)
  local order = read_order(block, sub(field, -1), changed[field] or stored_change, order_in_hand)
  if not order then return order == false and DAMAGED or is_rebuilding and BUSY or NO_ORDER, '' end
  local sale = sale_of(order.sale_id)
  if owner and owner ~= order.user or sale.fault == NOT_FOUND then return NO_ORDER, '' end
  if sale.fault then return sale.fault .. sale.id, '' end
  local change_before = order.change
  if order.state == PENDING and was_overdue_at_stop(sale, order) then
    if is_held(sale) then return PAUSED, '' end
    expire_if_due(sale, order)
  end
  return apply(action, sale, order, payment, new_deadline), order.change == change_before and event_of(order)
end

local options = OPTIONS ~= '' and cjson.decode(OPTIONS) or {owners = {}, payments = {}, deadlines = {}}
local owners, payments, queued_before = options.owners, options.payments, 0
for i = 1, #ACTIONS do
  local at, action = FIRST_FIELD + 2 * i - 2, sub(ACTIONS, i, i)
  local block, field, code, event = found[at], fields[at + 1], OK, false
  local is_plain = (action == CONFIRM or action == CONFIRM_LATE) and block and not (found[at + 1] or changed[field] or owners[i])
  if not (is_plain and confirm_in_time(block, field, payments[i] or '')) then
    code, event = change_one(block, field, found[at + 1], action, owners[i], payments[i], options.deadlines[i])
  end
  if not event then
    event = #entry == queued_before + 1 and '+' or string.rep('+', #entry - queued_before)
    queued_before = #entry
  end
  reply[2 * i + 2] = code
  reply[2 * i + 3] = event
end
return commit(nil, true)
