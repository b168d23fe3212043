-- Hands seckill.lua the sales, blocks and purchases that shortcut.lua has left, and writes down its verdicts.
--
-- DETAILS  JSON, or empty: by the position of a purchase, its `quantities`, and whether it is `out_of_turn`; and by that of
--          a block, the `claims` of all its purchases together, as quotas.lua's take_all has them

local details = DETAILS ~= '' and cjson.decode(DETAILS)

local sales_read, fields_read, layout_read, blocks_read, sales_before = 0, 0, 0, 0, 0
local claims_by_text -- of the sale in hand, where many ask for the same size

local function next_sale()
  sales_read = sales_read + 1
  if not sales_left[sales_read] then
    reply[#reply + 1] = ''
    if not entry then call('HDEL', STATE, '') end -- a refusal is as true on a full Redis: see primary.lua
    return nil
  end
  local nth, field_at, layout_at, blocks_before = unpack(sales_left[sales_read])
  sales_before, fields_read, layout_read, blocks_read = nth, field_at, layout_at - 1, blocks_before
  claims_by_text = nil
  local sale = open_sale(sub(fields[field_at], 2), found[field_at])
  if not first_tick then
    sale.stop = sale.stop or NO_IDS
    sale.refusal = sale.stop
  end
  reply[2 * nth + 3], reply[2 * nth + 4] = sale.terms or '', sale.refusal or OK
  return sale
end

-- A block has `newcomers` only if each purchase is of one unit, and in turn. They are its users who have never ordered in the sale.
local function next_block(sale)
  layout_read = layout_read + 1
  local mark = layout[layout_read]
  if mark == 0 then return nil end
  local size, newcomers = mark % WITH_QUOTAS, 0
  for i = fields_read + 1, mark < MIXED and fields_read + size or 0 do
    if not found[i] then
      if changed[fields[i]] then found[i] = changed[fields[i]] else newcomers = newcomers + 1 end -- the line has just served them
    end
  end
  local block = {
    name = not sale.stop and format('%x', first_tick + blocks_read) .. sale.shard, records = ARGV[FIRST_RECORDS + blocks_read],
    size = size, newcomers = newcomers, claims = details and details.claims[blocks_read + 1],
    fields_before = fields_read, units = 0, newcomers_verdict = false,
  }
  fields_read, blocks_read = fields_read + size, blocks_read + 1
  return block
end

local indexes = {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'a', 'b', 'c', 'd', 'e', 'f'}

-- Fills the same table for each of a block's purchases that has no verdict yet.
local function next_purchase(block, purchase)
  if not purchase then
    purchase = {nth = 0, index = '', buyer_field = '', buyer_entry = false, quantity = 1, buyer = {}}
    reply[#reply + 1] = format('%d', blocks_read)
    block.verdicts_before = #reply
  end
  local nth, size, verdict = purchase.nth + 1, block.size, block.newcomers_verdict
  local at = block.fields_before + nth
  while verdict and nth <= size and not found[at] do
    reply[block.verdicts_before + nth] = verdict
    nth, at = nth + 1, at + 1
  end
  if nth > size then return nil end
  purchase.nth, purchase.index, purchase.buyer_field, purchase.buyer_entry = nth, indexes[nth], fields[at], found[at]
  if details then
    local position = at - FIRST_FIELD + 1 - sales_before
    purchase.quantity, purchase.out_of_turn = details.quantities[position] or 1, details.out_of_turn[position]
  end
  return purchase
end

-- Returns where a record starts among a block's, and where the next does.
local function find_record(records, index)
  local first = find(records, '\255' .. index, 1, true)
  return first, find(records, '\255', first + 1, true)
end

local function claims_of(sale, block, purchase)
  local first, after = find_record(block.records, purchase.index)
  first = find(block.records, '\253', first, true)
  if not first or first > after then return false end
  local text = sub(block.records, first, after - 1)
  claims_by_text = claims_by_text or {}
  local claims = claims_by_text[text] or quotas().claims_in(sale, text)
  claims_by_text[text] = claims
  return claims
end

local function give_verdict(block, purchase, verdict)
  reply[block.verdicts_before + purchase.nth] = verdict
  if verdict == OK then block.units = block.units + purchase.quantity end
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

local function add_newcomers_as_winners(block)
  local first_entry, n = '1 1 ' .. block.name, written -- see buyer.lua
  for i = block.fields_before + 1, block.fields_before + block.size do
    if not found[i] then
      writes[n + 1] = fields[i]
      writes[n + 2] = first_entry
      n = n + 2
    end
  end
  written, block.units = n, block.newcomers
end

-- Queues a block without the records of those who have lost.
local function queue_winners(sale, block)
  if block.units == 0 then return end
  local records, winners, kept, from = block.records, block.size, '', 1
  for nth = 1, block.verdicts_before and block.size or 0 do
    if reply[block.verdicts_before + nth] ~= OK then
      local first, after = find_record(records, indexes[nth])
      winners, kept, from = winners - 1, first > from and kept .. sub(records, from, first - 1) or kept, after
    end
  end
  add_block(sale, block.name, from > 1 and kept .. sub(records, from) or records, winners, block.units)
end
