-- Moves an order from one state to another together with its units: in the stock, the user's allowance and the quotas.

-- Returns what parts_of_order does, as a table. It fills `order`, if given, since a new one costs as much as the reading.
local function read_order(name, block, field, change, order)
  order = order or {}
  order.name, order.field, order.change = name, field, change or ''
  order.state, order.sale_id, order.record, order.quantity, order.user, order.created_at, order.updated_at, order.expires_at, order.stock,
    order.flags, order.payment = parts_of_order(name, block, '\255' .. sub(field, -1), change)
  return order.state and order
end

-- A change has all of the order's times, so its event need not repeat them in the header.
local function event_of(order)
  local made = order.change ~= '' and ' 0 0 0 ' or ' ' .. order.created_at .. ' ' .. order.expires_at .. ' ' .. order.stock .. ' '
  return '- ' .. order.name .. made .. order.sale_id .. order.record .. order.change
end

local function is_written_off(order) return find(order.flags, 'w', 1, true) ~= nil end

-- Returns an order's share of three counts, as 0 or 1: the units held, those written off, and the uses of its quotas.
local function shares(state, written_off)
  local held, off = (state == PENDING or state == CONFIRMED) and 1 or 0, written_off and 1 or 0
  return held, off, (held + off > 0 or state == EXPIRED) and 1 or 0
end

local function write_off(sale, units)
  local field = WRITTEN_OFF .. sale.id
  local written_off, settings = (get(field) or 0) + units, get(SETTINGS .. sale.id)
  changed[field] = format('%d', written_off)
  -- An oversold sale's stock may be less than what is written off.
  local stock = math.max((settings and cjson.decode(settings).stock or 0) - written_off, 0)
  sale.remaining = sale.remaining + stock - sale.stock
  sale.stock = format('%d', stock)
  set_term(sale, STOCK_TERM, sale.stock)
end

-- Moves the units by the difference between two states of an order, of which either may be nil for none. The order
-- has the time of whichever is written off. Returns the buyer, if the units that they hold have changed.
local function move_units(sale, order, from, was_written_off, to, written_off)
  sale.changed = true
  if from == PENDING then sale.pending = sale.pending - order.quantity end
  if to == PENDING then sale.pending = sale.pending + order.quantity end
  local held_before, off_before, uses_before = shares(from, was_written_off)
  local held, off, uses = shares(to, written_off)
  held, off, uses = held - held_before, off - off_before, uses - uses_before
  if held == 0 and off == 0 and uses == 0 then return nil end

  sale.remaining = sale.remaining - held * order.quantity
  if off ~= 0 then write_off(sale, off * order.quantity) end
  local claims = find(order.record, '\253', 1, true) and quotas().claims_in(sale, order.record)
  if claims then quotas().add(claims, held, uses) end
  if claims and off ~= 0 then quotas().write_off(sale, claims, off, order.updated_at + 0, not (from and to)) end
  if held == 0 then return nil end

  local buyer = buyers().read(BUYER .. sale.id .. '\0' .. order.user)
  buyers().add_units(buyer, held * order.quantity)
  if held < 0 and sale.has_waiting then
    line().wake(sale, STOCK_SHELF)
    line().wake(sale, BUYER .. order.user)
    for i = 1, claims and #claims or 0, 3 do line().wake(sale, QUOTA .. sub(claims[i], #sale.id + 3)) end
  end
  return buyer
end

local function store_change(sale, order)
  order.change = order.state .. ' ' .. order.created_at .. ' ' .. order.updated_at .. ' ' .. order.expires_at .. ' ' .. order.stock
    .. ' ' .. order.flags .. ' ' .. order.payment
  changed[order.field] = order.change
  enqueue(sale, event_of(order), 1)
end

-- Puts an order in a new state, and queues that. Returns what move_units does.
local function move(sale, order, state, writing_off)
  order.updated_at = now_text
  local buyer = move_units(sale, order, order.state, false, state, writing_off)
  order.state, order.stock = state, sale.stock
  if writing_off then order.flags = order.flags == '-' and 'w' or 'w' .. order.flags end
  store_change(sale, order)
  return buyer
end

-- Moves a Pending order's deadline, and leaves its time and its stock as they were. Its block stays due at the old
-- one, until the sweep has seen to the other orders.
local function extend(sale, order, expires_at)
  order.expires_at = expires_at
  store_change(sale, order)
end

-- Expires a Pending order if its time is up, and returns nil. Otherwise it returns when to look at it again.
local function expire_if_due(sale, order)
  local due_at = order.expires_at + 0
  if now < due_at then return due_at end

  due_at = is_held(sale) and math.huge or deadline_after_stops(sale, order)
  if now < due_at then return due_at end

  -- A winner in the line hears of it through the sink, and has half of the time to pay from then on. The block's
  -- field is '?' and that half while the block is queued, and then the time at which that half is over.
  local untold, ms = match(sale.has_line and get(UNTOLD .. order.name) or '', '^(%??)(%d+)$')
  if ms and get('#sink') and not get(PARKED_ORDER .. order.name .. sub(order.field, -1)) then
    due_at = untold ~= '' and now + ms or ms + 0
    if now < due_at then
      extend(sale, order, format('%d', due_at))
      return due_at
    end
  end
  move(sale, order, EXPIRED)
end
