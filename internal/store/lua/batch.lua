-- Reads a batch of purchases for seckill.lua, and writes down its verdicts. purchase.go packs the batch.
--
-- FIELDS   for each sale, its field and then the buyer's field of each of its purchases
-- LAYOUT   a byte for each block, its size, and a 0 after each sale's last. A block is plain unless it adds
--          DETAILED: each purchase is of one unit, in turn, without quotas, and by a user with no other in the batch.
-- DETAILS  JSON, or empty: by the position of a purchase, its `quantities`, whether it is `out_of_turn`, and
--          which of the distinct `claims` it `uses`
-- then     each block's records
-- Reply    the first block's tick, from which the others count up; then for each sale its terms and its usual verdict,
--          the position and verdict of each purchase that got another, and ''
--
-- Of 100 units of tea, one is left. Ann, who has ordered already, Bob and Cy ask for it. The reply is
--   97a3c8000000   '100 none 5e1f open 1 0 - - 0c'   OK   1 DUPLICATE   3 OUT_OF_STOCK   ''
-- Only Bob's record is kept. The tick, the sale's shard and his place among the three make his order ID.

local LAYOUT, DETAILS, FIRST_RECORDS = ARGV[3], ARGV[4], 5
local DETAILED = 32

local first_tick = take_ticks(#ARGV - FIRST_RECORDS + 1)
local details = DETAILS ~= '' and cjson.decode(DETAILS)
if details and details.claims[1] then quotas().read(details.claims) end
reply[4] = last_tick -- as it is for a lone block
if first_tick and #ARGV > FIRST_RECORDS then reply[4] = format('%x', first_tick) end

local layout_read, fields_read, blocks_read, purchases_read = 0, FIRST_FIELD - 1, 0, 0

local function next_sale()
  if fields_read >= FIRST_FIELD then reply[#reply + 1] = '' end
  fields_read = fields_read + 1
  if not fields[fields_read] then
    if not entry then call('HDEL', STATE, '') end -- a refusal is as true on a full Redis: see primary.lua
    return nil
  end
  local sale = open_sale(sub(fields[fields_read], 2), found[fields_read])
  if not first_tick then
    sale.stop = sale.stop or NO_IDS
    sale.refusal = sale.stop
  end
  reply[#reply + 1] = sale.terms or ''
  reply[#reply + 1] = sale.refusal or OK
  return sale
end

local function next_block(sale)
  layout_read = layout_read + 1
  local size = string.byte(LAYOUT, layout_read)
  if size == 0 then return nil end
  local is_plain = size < DETAILED
  size = size % DETAILED
  for i = fields_read + 1, fields_read + size do
    if found[i] then is_plain = false end
  end
  local block = {
    name = not sale.stop and (blocks_read == 0 and reply[4] or format('%x', first_tick + blocks_read)) .. sale.shard,
    records = ARGV[FIRST_RECORDS + blocks_read], size = size, is_plain = is_plain,
    fields_before = fields_read, purchases_before = purchases_read, units = 0, winners = false,
  }
  fields_read, blocks_read, purchases_read = fields_read + size, blocks_read + 1, purchases_read + size
  return block
end

-- Fills the same table for each of a block's purchases.
local function next_purchase(block, purchase)
  purchase = purchase or {nth = 0, position = 0, index = '', buyer_field = '', buyer_entry = false, quantity = 1, claims = false}
  local nth = purchase.nth + 1
  if nth > block.size then return nil end
  local position = block.purchases_before + nth
  purchase.nth, purchase.position, purchase.index = nth, position, sub('0123456789abcdef', nth, nth)
  purchase.buyer_field, purchase.buyer_entry = fields[block.fields_before + nth], found[block.fields_before + nth]
  if details then
    purchase.quantity, purchase.out_of_turn = details.quantities[position] or 1, details.out_of_turn[position]
    purchase.claims = details.claims[details.uses[position] or 0]
  end
  return purchase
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
    for i = 1, #winners do
      local first = find(records, '\255' .. winners[i], 1, true)
      winners[i] = sub(records, first, find(records, '\255', first + 1, true) - 1)
    end
    records = table.concat(winners) .. '\255'
  end
  add_block(sale, block.name, records, winners and #winners or block.size, block.units)
end
