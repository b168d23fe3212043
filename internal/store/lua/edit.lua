-- What any script but a purchase needs to find sales by their IDs, and to edit their terms.

-- Lets `get` answer from what the script read as it began.
local function cache_fields()
  for i = FIRST_FIELD, #fields do cached[fields[i]] = found[i] end
end

-- While sales wait for their source, an order that is missing may yet come back.
local is_rebuilding = find(epoch, 'listing', 1, true) or find(epoch, 'merging', 1, true)

local function sale_id_in(block) return match(block or '', '^%S+ %S+ %d+ %d+ %d+ ([^\255]*)') end

local sales_by_id = {}

local function sale_of(id)
  local sale = sales_by_id[id]
  if not sale then
    sale = open_sale(id, get(SALE .. id))
    sales_by_id[id] = sale
  end
  return sale
end

-- Returns a sale, or an empty and stopped one in place of one that is missing.
local function sale_or_blank(id, shard)
  if sale_of(id).fault == DAMAGED then error('SECKILL_DAMAGED sale') end -- a blank one would sell its units again
  if not sale_of(id).terms then
    sales_by_id[id] = open_sale(id, '0 0 - - 0 none - unset 1 0 - - ' .. shard)
    sales_by_id[id].changed = true
  end
  return sales_by_id[id]
end

local function is_deleted(sale)
  if sale.terms then return sale.fault == NOT_FOUND end
  return sale.fault == NOT_FOUND and get(SETTINGS .. sale.id) ~= false
end
