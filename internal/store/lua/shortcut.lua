-- Begins a batch of purchases, and sells in those of its sales where there is nothing to decide: the sale is open, nobody
-- waits in its line, there is stock for all, and each purchase is of one unit, with no quotas, by a user who is new to it.
-- seckill.lua would let every one of them win, and gets only the other sales.
--
-- That is most traffic, and Redis spends more on defining the functions of the files that follow than on a lone purchase.
-- So this is written without any, and often ends the run before them. purchase.go and pack.go are Go's side.
--
-- FIELDS   for each sale, its field and then the buyer's field of each of its purchases
-- LAYOUT   a byte for each block, its size, and a 0 after each sale's last. It adds MIXED unless each purchase is of one
--          unit, in turn, and by a user with no other in the batch; and WITH_QUOTAS if any has quotas.
-- DETAILS  JSON, or empty: see batch.lua
-- then     each block's records
-- Reply    the first block's tick, from which the others count up; each sale's terms and its usual verdict; and then the
--          position and verdict of each purchase that got another, and ''
--
-- Of 100 units of tea, one is left. Ann, who has ordered already, Bob and Cy ask for it. The reply is
--   97a3c8000000   '100 none 5e1f open 1 0 - - 0c' OK   1 DUPLICATE   3 OUT_OF_STOCK   ''
-- Only Bob's record is kept. The tick, the sale's shard and his place among the three make his order ID.

local LAYOUT, DETAILS, FIRST_RECORDS = ARGV[3], ARGV[4], 5
local WITH_QUOTAS, MIXED = 32, 64

local layout = {string.byte(LAYOUT, 1, -1)}
local first_tick = take_ticks(#ARGV - FIRST_RECORDS + 1)
reply[4] = first_tick and #ARGV > FIRST_RECORDS and format('%x', first_tick) or last_tick
local sales_left -- for each: its place among the sales, and those of its field, its layout and its first block

do
  local nth, field_at, layout_at, blocks_before = 0, FIRST_FIELD, 1, 0
  while fields[field_at] do
    nth = nth + 1
    local last, size, is_plain = layout_at, 0, first_tick
    while layout[last] > 0 do
      if layout[last] > WITH_QUOTAS then is_plain = false end
      size, last = size + layout[last] % WITH_QUOTAS, last + 1
    end
    for i = field_at + 1, field_at + size do
      if found[i] then is_plain = false end
    end

    -- sale.lua describes the field, and writes.lua's add_block a block. Of the line's terms, only two start with 'no' or 'em'.
    local remaining, pending, newest, terms, stock, checked, pay_within, starts_at, ends_at, shard = match(
      is_plain and found[field_at] or '',
      '^([0-9]+) ([0-9]+) ([^ ]+) [^ ]+( ([0-9]+) [ne][om][a-z]+ ([^ ]+) open [0-9]+ ([0-9]+) ([^ ]+) ([^ ]+) (..).*)')
    remaining = checked == trusted and remaining - size
    reply[2 * nth + 3], reply[2 * nth + 4] = terms or '', OK

    if remaining and remaining >= 0 and (starts_at == '-' or now >= starts_at + 0) and (ends_at == '-' or now < ends_at + 0) then
      local expires_at, buyer_at, n = '0', field_at, written
      if pay_within ~= '0' then
        expires_at, pending, deadlines = format('%d', now + pay_within), format('%d', pending + size), deadlines or {}
      end
      entry, entry_orders = entry or {nil}, entry_orders + size
      for i = layout_at, last - 1 do
        local block = blocks_before + i - layout_at
        local name = (block == 0 and reply[4] or format('%x', first_tick + block)) .. shard
        local stored = newest .. ' ' .. name .. ' ' .. now_text .. ' ' .. expires_at .. ' ' .. stock .. ' ' .. sub(fields[field_at], 2)
          .. ARGV[FIRST_RECORDS + block]
        local first_entry = '1 1 ' .. name -- see buyer.lua
        for j = buyer_at + 1, buyer_at + layout[i] do
          writes[n + 1] = fields[j]
          writes[n + 2] = first_entry
          n = n + 2
        end
        writes[n + 1] = name
        writes[n + 2] = stored
        entry[#entry + 1] = stored
        if expires_at ~= '0' then
          deadlines[#deadlines + 1] = expires_at
          deadlines[#deadlines + 1] = name
        end
        newest, buyer_at, n = name, buyer_at + layout[i], n + 2
      end
      writes[n + 1] = fields[field_at]
      writes[n + 2] = format('%d', remaining) .. ' ' .. pending .. ' ' .. newest .. ' '
      written, unfinished = n + 2, unfinished or {nil, nil}
      unfinished[#unfinished + 1] = n + 2
      unfinished[#unfinished + 1] = terms
    else
      sales_left = sales_left or {}
      sales_left[#sales_left + 1] = {nth, field_at, layout_at, blocks_before}
    end
    field_at, blocks_before, layout_at = field_at + size + 1, blocks_before + last - layout_at, last + 1
  end
end

if not sales_left then
  reply[#reply + 1] = ''
  return commit()
end
