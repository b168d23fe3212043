-- Replaces orders with what model.Merge has made of them, and moves their units by the difference. It refuses
-- nothing, since these orders have happened.
--
-- DELIVERY  'saved' if the sink has these orders, and 'queue' if not. With 'after_roll_call', those that hold units are
--           held back until then: a refund must reach the sink before the resale, or the stock guard refuses the resale.
-- NEWEST    for an import, the block that the sale must have last, so that two imports do not add one order twice
-- then      for each block: its name, its stored text and its new one; how many orders follow; and for each of those its
--           index, its stored change and its new one. What is not stored is empty.
-- Reply     OK, the most units that any of their users now holds, and a digit for each block: 0 if its sale was deleted.
--           Or CONFLICT, having written nothing.

local DELIVERY, NEWEST, FIRST_BLOCK = ARGV[3], ARGV[4], 5
local SECONDS_IN_TEN_YEARS = 315360000

-- A full Redis must not hold up a recovery, or the worker could never free its memory. See primary.lua.
if is_rebuilding or find(epoch, 'calling', 1, true) then call('HDEL', STATE, '') end
cache_fields()

local blocks, at = {}, FIRST_BLOCK
while ARGV[at] do
  local block = {name = ARGV[at], old = ARGV[at + 1], new = ARGV[at + 2], first = at + 4, last = at + 3 + 3 * ARGV[at + 3]}
  local is_current = (get(block.name) or '') == block.old
  for i = block.first, block.last, 3 do is_current = is_current and (get(block.name .. '.' .. ARGV[i]) or '') == ARGV[i + 1] end
  block.sale = sale_of(sale_id_in(block.new))
  if not is_current or NEWEST ~= '' and NEWEST ~= block.sale.newest then
    reply[4] = CONFLICT
    return commit()
  end
  blocks[#blocks + 1] = block
  at = block.last + 1
end

local most_held, held_back, merged = 0, {}, {}

local function count_in(sale, order)
  local claims = find(order.record, '\253', 1, true) and quotas().claims_in(sale, order.record)
  for i = 1, claims and #claims or 0, 3 do quotas().merge_limit(sale, claims[i], claims[i + 2], order.created_at + 0) end
  local buyer = move_units(sale, order, nil, false, order.state, is_written_off(order))
  most_held = math.max(most_held, buyer and buyer.held or 0)
  -- An imported order is new to the line. One that comes back after a loss may be older than its user's place.
  if buyer and NEWEST ~= '' and sale.has_waiting then line().end_place_if_satisfied(sale, buyer) end
end

local function merge_order(sale, block, index, old_change, new_change)
  local field = block.name .. '.' .. index
  local old = read_order(block.name, block.old ~= '' and block.old, field, old_change)
  local new = read_order(block.name, block.new, field, new_change)
  if old then
    if find(old.record, '\253', 1, true) then quotas().keep_known(quotas().claims_in(sale, old.record)) end
    move_units(sale, old, old.state, is_written_off(old), nil, false)
    if new.record ~= old.record then buyers().add_tag(BUYER .. sale.id .. '\0' .. new.user, block.name, old.record, new.record, index) end
  else
    buyers().add_order(buyers().read(BUYER .. sale.id .. '\0' .. new.user), 0, block.name, new.record, index)
  end
  count_in(sale, new)
  if new_change ~= old_change then changed[field] = new_change ~= '' and new_change end
  if new.state == PENDING then block.is_due = true end

  if DELIVERY == 'saved' then return end
  if new.state == PENDING and sale.pay_within and find(new.record, '\254' .. LINE_KEY_PREFIX, 1, true) then
    changed[UNTOLD .. block.name] = format('?%d', sale.pay_within / 2)
  end
  if DELIVERY == 'after_roll_call' and shares(new.state) == 1 then
    held_back[#held_back + 1] = event_of(new)
  else
    enqueue(sale, event_of(new), 1)
  end
end

for _, block in ipairs(blocks) do
  local tick, shard = match(block.name, '^(%x+)(%x%x)')
  merged[#merged + 1] = is_deleted(sale_of(block.sale.id)) and '0' or '1'
  if merged[#merged] == '1' then
    local sale = sale_or_blank(block.sale.id, shard)
    local previous = match(block.old, '^%S+')
    if not previous then
      previous = sale.newest
      sale.newest = block.name
    end
    changed[block.name] = previous .. sub(block.new, find(block.new, ' ', 1, true), -1)
    for i = block.first, block.last, 3 do merge_order(sale, block, ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
    if block.is_due then schedule(AT_ONCE, block.name) end -- the sweep finds its true deadline

    -- No new order may get this ID. But one from the far future must not drag all later IDs towards the last there is.
    tick = tonumber(tick, 16)
    if tick > tonumber(last_tick, 16) and tick / 1048576 < seconds - 1640995200 + SECONDS_IN_TEN_YEARS then
      last_tick = format('%x', tick)
    end
    is_change = true
  end
end

if held_back[1] then
  changed['#held_back'] = format('%d', (get('#held_back') or 0) + 1)
  changed[HELD_BACK .. changed['#held_back']] = format('%d ', #held_back) .. table.concat(held_back, '\0')
end
reply[4], reply[5], reply[6] = OK, format('%d', most_held), table.concat(merged)
return commit()
