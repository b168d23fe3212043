-- Confirms, cancels, refunds and extends the orders that change_shortcut.lua has left.
--
-- Reply    for each: 'position eventsQueuedSoFar'; a code; and if it is the caller's to see, the order as it now stands, as an
--          event or as '+' for the last one queued
-- Codes    OK, ORDER_STATE, ALREADY_PAID, NO_ORDER, PAUSED; BUSY or DAMAGED, joined to the sale's ID if that is known;
--          and for a late payment, what seckill.lua may say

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

local function apply(action, sale, order, given)
  if action == CONFIRM or action == CONFIRM_LATE then return confirm(sale, order, action == CONFIRM_LATE, given) end
  if action == CANCEL or action == CANCEL_OFF then return give_back(sale, order, PENDING, CANCELLED, action == CANCEL_OFF) end
  if action == REFUND or action == REFUND_OFF then return refund(sale, order, action == REFUND_OFF, given) end
  if action ~= EXTEND or order.state ~= PENDING or not expire_if_due(sale, order) then return ORDER_STATE end
  if given + 0 > order.expires_at + 0 then extend(sale, order, given) end
  return OK
end

local order_in_hand = {}

-- Returns the code and the order.
local function change_one(i)
  local at = 2 * i + (FIRST_FIELD - 2)
  local field, owner = fields[at + 1], options and options.owners[i]
  local order = read_order(fields[at], found[at], field, changed[field] or found[at + 1], order_in_hand)
  if not order then return order == false and DAMAGED or is_rebuilding and BUSY or NO_ORDER, '' end
  local sale = sale_of(order.sale_id)
  if owner and owner ~= order.user or sale.fault == NOT_FOUND then return NO_ORDER, '' end
  if sale.fault then return sale.fault .. sale.id, '' end
  if order.state == PENDING and was_overdue_at_stop(sale, order) then
    if is_held(sale) then return PAUSED, '' end
    expire_if_due(sale, order)
  end
  local change_before = order.change
  local code = apply(actions[2 * i - 1] % AGAIN, sale, order, options and options.given[i])
  return code, order.change == change_before and event_of(order) or '+'
end

-- From here on, what the shortcut has written may be read and changed.
for i = 1, written, 2 do changed[writes[i]] = writes[i + 1] end
written = 0
for i = 1, #units_owed, 2 do buyers().add_units(buyers().read(units_owed[i]), -units_owed[i + 1]) end

for nth, i in ipairs(changes_left) do
  reply[3 * nth + 2], reply[3 * nth + 3] = change_one(i)
  reply[3 * nth + 1] = format('%d %d', i, entry and #entry or 0)
end
reply[3 * #changes_left + 4] = ''
return commit(nil, true)
