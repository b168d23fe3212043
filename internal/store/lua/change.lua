-- Confirms, cancels, refunds and extends orders.
--
-- FIELDS   for each change, its order's block and the field of the order's change
-- ACTIONS  a byte for each change: one of the letters below
-- OPTIONS  JSON, or empty: by the position of a change, the `owners`, `payments` and `deadlines` that it was given
-- Reply    for each change a code, and the order as it now stands, as an event, if it is the caller's to see.
--          An event that is new has a '+' before it.
-- Codes    OK, ORDER_STATE, ALREADY_PAID, NO_ORDER; BUSY or DAMAGED, joined to the sale's ID if that is known;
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

local options = OPTIONS ~= '' and cjson.decode(OPTIONS) or {owners = {}, payments = {}, deadlines = {}}
for i = 1, #ACTIONS do
  local at = FIRST_FIELD + 2 * i - 2
  local order = read_order(found[at], sub(fields[at + 1], -1), changed[fields[at + 1]] or found[at + 1])
  local sale, owner = order and sale_of(order.sale_id), options.owners[i]
  local code, event = order == false and DAMAGED or not order and is_rebuilding and BUSY or NO_ORDER, ''
  if sale and (not owner or owner == order.user) and sale.fault ~= NOT_FOUND then
    local change_before = order.change
    code = sale.fault or apply(sub(ACTIONS, i, i), sale, order, options.payments[i], options.deadlines[i])
    event = sale.fault and '' or order.change == change_before and event_of(order) or '+' .. entry[#entry]
    if sale.fault then code = code .. sale.id end
  end
  reply[2 * i + 2] = code
  reply[2 * i + 3] = event
end
return commit()
