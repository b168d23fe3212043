-- Decides a batch of purchases, takes their units, and queues the orders. script.go is its other half.
--
-- Redis runs nothing else meanwhile, so no two buyers can get the same unit. Every step works in Lua's memory, and
-- `commit`, on the last line, writes it all. A second run gets the first one's reply, and sells nothing.
--
-- A batch has sales, a sale has blocks, and a block has up to 16 purchases, which Go has already packed as they
-- would be stored. What this file calls is in internal/store/lua: batch.lua reads the batch and notes the verdicts,
-- buyer.lua keeps each user's orders, quotas.lua counts quotas, and serve.lua serves a sale's line. shortcut.lua, which
-- runs first, describes the arguments and the reply, and has already sold in the sales where everybody plainly wins.
--
-- Verdicts  OK (0), OUT_OF_STOCK (1), DUPLICATE (2), LIMIT_EXCEEDED, QUOTA_EXCEEDED; REPEAT, for a key that has made
--           an order before; LINE_FIRST, to be asked again; or why the sale refuses everyone, as sale.lua lists

--- part rules: they also judge a late payment, and a wish in the line
local MAX_ORDERS_PER_USER = 1000

-- Decides one purchase in an open sale. `claims` is what it takes of its quotas, if it has any.
local function decide(sale, buyer, quantity, claims)
  -- 1. Is there stock?
  if sale.remaining < quantity then return OUT_OF_STOCK end

  -- 2. Has this user already ordered?
  local allowance = sale.limit - buyer.held
  if allowance <= 0 then return DUPLICATE end
  if allowance < quantity or buyer.orders >= MAX_ORDERS_PER_USER then return LIMIT_EXCEEDED end

  -- 3. Is there room in each of its quotas?
  return claims and quotas().shortage(sale, claims) or OK
end
--- end of part

-- Returns the verdict on one purchase, and takes its units if it wins.
local function sell(sale, block, purchase)
  local buyer = buyers().read(purchase.buyer_field, purchase.buyer_entry, purchase.buyer)

  -- A repeated key gets its order back, even if the sale now refuses everyone.
  local repeated = buyer.orders > 0 and buyers().find_repeat(sale, buyer, block.records, purchase.index)
  if repeated then return repeated end

  -- A call's Max is the host's latest word on its quota.
  local claims = block.claims and claims_of(sale, block, purchase)
  if claims and not sale.fault then quotas().set_limits(sale, claims) end

  local refusal = sale.refusal
  if purchase.out_of_turn then refusal = sale.stop end
  if refusal then return refusal end

  -- Those who wait in the sale's line get their units first.
  if sale.line_is_due and not purchase.out_of_turn then
    if not serving().serve(sale, decide) then return LINE_FIRST end
    buyer = buyers().read(purchase.buyer_field, purchase.buyer_entry) -- who may be one of them
  end

  local verdict = decide(sale, buyer, purchase.quantity, claims)
  if verdict ~= OK then return verdict end

  -- 4. Take the units.
  sale.remaining = sale.remaining - purchase.quantity
  if claims then quotas().take(claims) end

  -- 5. Record the buyer.
  buyers().add_order(buyer, purchase.quantity, block.name, block.records, purchase.index)
  if sale.has_waiting then line().end_place_if_satisfied(sale, buyer) end
  return OK
end

-- Sells a unit to each of a block's newcomers at once, or refuses them all. It returns nil if their verdicts may differ.
local function sell_to_newcomers(sale, block)
  if sale.refusal then return not block.claims and sale.refusal or nil end
  if sale.line_is_due and not serving().serve(sale, decide) then return nil end
  if sale.remaining < block.size or sale.has_waiting and has_anybody_in_line(block) then return nil end
  if block.claims and not (block.newcomers == block.size and quotas().take_all(block.claims)) then return nil end
  sale.remaining = sale.remaining - block.newcomers
  add_newcomers_as_winners(block)
  return OK
end

for sale in next_sale do
  for block in next_block, sale do
    block.newcomers_verdict = block.newcomers > 0 and sell_to_newcomers(sale, block)
    if not block.newcomers_verdict or block.newcomers < block.size then
      for purchase in next_purchase, block do
        give_verdict(block, purchase, sell(sale, block, purchase))
      end
    end

    -- 6. Queue the winners' orders for the sink.
    queue_winners(sale, block)
  end
end

return commit()
