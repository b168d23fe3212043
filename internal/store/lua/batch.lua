-- Hands seckill.lua the sales, blocks and purchases that shortcut.lua has left, and writes down its verdicts.
--
-- DETAILS  JSON, or empty: by the position of a purchase, its `quantities`, and whether it is `out_of_turn`; and by that of
--          a block, the `claims` of all its purchases together, as quotas.lua's take_all has them

local details = DETAILS ~= '' and cjson.decode(DETAILS)

local sales_read, fields_read, layout_read, blocks_read, sales_before = 0, 0, 0, 0, 0

local function next_sale()
  sales_read = sales_read + 1
  if not sales_left[sales_read] then
    reply[#reply + 1] = ''
    if not entry then call('HDEL', STATE, '') end -- a refusal is as true on a full Redis: see primary.lua
    return nil
  end
  local nth, field_at, layout_at, blocks_before = unpack(sales_left[sales_read])
  sales_before, fields_read, layout_read, blocks_read = nth, field_at, layout_at - 1, blocks_before
  local sale = open_sale(sub(fields[field_at], 2), found[field_at])
  if not first_tick then
    sale.stop = sale.stop or NO_IDS
    sale.refusal = sale.stop
  end
  reply[2 * nth + 3], reply[2 * nth + 4] = sale.terms or '', sale.refusal or OK
  return sale
end

-- A block is `of_newcomers` if each purchase is of one unit, in turn, by a user who has never ordered in the sale.
local function next_block(sale)
  layout_read = layout_read + 1
  local mark = layout[layout_read]
  if mark == 0 then return nil end
  local size, of_newcomers = mark % WITH_QUOTAS, mark < MIXED
  for i = fields_read + 1, fields_read + size do
    if found[i] or changed[fields[i]] then of_newcomers = false end
  end
  local block = {
    name = not sale.stop and format('%x', first_tick + blocks_read) .. sale.shard, records = ARGV[FIRST_RECORDS + blocks_read],
    size = size, of_newcomers = of_newcomers, claims = details and details.claims[blocks_read + 1],
    fields_before = fields_read, units = 0, winners = false,
  }
  fields_read, blocks_read = fields_read + size, blocks_read + 1
  return block
end

-- Fills the same table for each of a block's purchases.
local function next_purchase(block, purchase)
  purchase = purchase or {nth = 0, position = 0, index = '', buyer_field = '', buyer_entry = false, quantity = 1}
  local nth = purchase.nth + 1
  if nth > block.size then return nil end
  local at = block.fields_before + nth
  purchase.nth, purchase.position, purchase.index = nth, at - FIRST_FIELD + 1 - sales_before, sub('0123456789abcdef', nth, nth)
  purchase.buyer_field, purchase.buyer_entry = fields[at], found[at]
  if details then
    purchase.quantity, purchase.out_of_turn = details.quantities[purchase.position] or 1, details.out_of_turn[purchase.position]
  end
  return purchase
end

local function record_at(records, index)
  local first = find(records, '\255' .. index, 1, true)
  return sub(records, first, find(records, '\255', first + 1, true) - 1)
end

local function claims_of(sale, block, purchase)
  return block.claims and quotas().claims_in(sale, record_at(block.records, purchase.index))
end

local function give_verdict(sale, purchase, verdict)
  if verdict ~= (sale.refusal or OK) then
    reply[#reply + 1] = format('%d', purchase.position)
    reply[#reply + 1] = verdict
  end
end

local function add_winner(block, purchase)
  block.winners = block.winners or {}
  block.winners[#block.winners + 1] = purchase.index
  block.units = block.units + purchase.quantity
end

-- It reads what is stored, so it also finds those whom this run has just served, and who are newcomers no more.
local function has_anybody_in_line(block)
  local before = block.fields_before
  local places = {unpack(fields, before + 1, before + block.size)}
  for i = 1, #places do places[i] = PLACE .. sub(places[i], 2) end
  places = call('HMGET', STATE, unpack(places))
  for i = 1, block.size do
    if places[i] then return true end
  end
  return false
end

local function add_all_as_winners(block)
  local first_entry, n = '1 1 ' .. block.name, written -- see buyer.lua
  for i = block.fields_before + 1, block.fields_before + block.size do
    writes[n + 1] = fields[i]
    writes[n + 2] = first_entry
    n = n + 2
  end
  written, block.units = n, block.size
end

local function queue_winners(sale, block)
  if block.units == 0 then return end
  local records, winners = block.records, block.winners
  if winners and #winners < block.size then
    for i = 1, #winners do winners[i] = record_at(records, winners[i]) end
    records = ' ' .. sale.id .. table.concat(winners) .. '\255'
  end
  add_block(sale, block.name, records, winners and #winners or block.size, block.units)
end
