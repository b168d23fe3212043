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
-- then     the end of each block: a space, its sale's ID and its records
-- Reply    the first block's tick, from which the others count up; each sale's terms and its usual verdict; for each block that
--          was decided purchase by purchase, its number and their verdicts; and ''
--
-- Of 100 units of tea, one is left. Ann, who has ordered already, Bob and Cy ask for it. The reply is
--   97a3c8000000   '100 none 5e1f open 1 0 - - 0c' OK   1 DUPLICATE OK OUT_OF_STOCK   ''
-- Only Bob's record is kept. The tick, the sale's shard and his place among the three make his order ID.

local LAYOUT, DETAILS, FIRST_RECORDS = ARGV[3], ARGV[4], 5
local WITH_QUOTAS, MIXED = 32, 64

local layout = {string.byte(LAYOUT, 1, -1)}
local first_tick = take_ticks(#ARGV - FIRST_RECORDS + 1)
reply[4] = first_tick and #ARGV > FIRST_RECORDS and format('%x', first_tick) or last_tick
local sales_left -- for each: its place among the sales, and those of its field, its layout and its first block

do
  local nth, field_at, layout_at, blocks_before = 0, FIRST_FIELD, 1, 0
  local blocks, orders, n, lacking, lacks = {nil}, 0, 0, {nil, nil}, 0 -- what becomes `entry`, `written` and `unfinished`
  local rules_in_hand, expires_at, times -- a campaign's sales have the same rules, which are then worked out once
  local tick_head, digits = nil, layout[3] and {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'a', 'b', 'c', 'd', 'e', 'f'}
  local field = fields[field_at]
  while field do
    nth = nth + 1
    local last, size, stored_sale, mark = layout_at, 0, first_tick and found[field_at], layout[layout_at]
    repeat
      if mark > WITH_QUOTAS then stored_sale = false end
      size, last = size + mark % WITH_QUOTAS, last + 1
      mark = layout[last]
    until mark == 0
    for i = field_at + 1, field_at + size do
      if found[i] then stored_sale = false end
    end

    -- sale.lua describes the field, and writes.lua's add_block a block.
    local remaining, pending, newest, terms, stock, rules, shard =
      match(stored_sale or '', '^([0-9]+) ([0-9]+) ([^ ]+) [^ ]+( ([0-9]+) (.*) (..))$')
    if rules and rules ~= rules_in_hand then
      local line, checked, pay_within, starts_at, ends_at = match(rules, '^([^ ]+) ([^ ]+) open [0-9]+ ([0-9]+) ([^ ]+) ([^ ]+)$')
      expires_at = checked == trusted and (line == 'none' or line == 'empty')
        and (starts_at == '-' or now >= starts_at + 0) and (ends_at == '-' or now < ends_at + 0)
        and (pay_within == '0' and '0' or format('%d', now + pay_within))
      rules_in_hand, times = rules, expires_at and ' ' .. now_text .. ' ' .. expires_at .. ' '
    end
    remaining = rules and expires_at and remaining - size
    reply[2 * nth + 3], reply[2 * nth + 4] = terms or '', OK

    if remaining and remaining >= 0 then
      local buyer_at, block = field_at, blocks_before
      for i = layout_at, last - 1 do
        local name -- printing a number costs as much as a command, so only every sixteenth tick is printed
        if block == 0 then
          name = reply[4] .. shard
        else
          local digit = (first_tick + block) % 16
          if digit == 0 or not tick_head then tick_head = sub(format('%x', first_tick + block), 1, -2) end
          name = tick_head .. digits[digit + 1] .. shard
        end
        local stored = newest .. ' ' .. name .. times .. stock .. ARGV[FIRST_RECORDS + block]
        local first_entry, buyers_end = '1 1 ' .. name, buyer_at + layout[i] -- see buyer.lua
        for j = buyer_at + 1, buyers_end do
          writes[n + 1] = fields[j]
          writes[n + 2] = first_entry
          n = n + 2
        end
        writes[n + 1] = name
        writes[n + 2] = stored
        blocks[#blocks + 1] = stored
        if expires_at ~= '0' then
          deadlines = deadlines or {}
          deadlines[#deadlines + 1] = expires_at
          deadlines[#deadlines + 1] = name
        end
        newest, buyer_at, block, n = name, buyers_end, block + 1, n + 2
      end
      if expires_at ~= '0' then pending = format('%d', pending + size) end
      writes[n + 1] = field
      writes[n + 2] = format('%d', remaining) .. ' ' .. pending .. ' ' .. newest .. ' '
      lacking[lacks + 1] = n + 2
      lacking[lacks + 2] = terms
      orders, n, lacks = orders + size, n + 2, lacks + 2
    else
      sales_left, tick_head = sales_left or {}, nil
      sales_left[#sales_left + 1] = {nth, field_at, layout_at, blocks_before}
    end
    field_at, blocks_before, layout_at = field_at + size + 1, blocks_before + last - layout_at, last + 1
    field = fields[field_at]
  end
  if orders > 0 then entry, entry_orders, written, unfinished = blocks, orders, n, lacking end
end

if not sales_left then
  reply[#reply + 1] = ''
  return commit()
end
