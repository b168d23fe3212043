-- Adds a sale to the reply: its fault or OK; its field, its settings, the units written off, its line's field, and 1 if
-- its draw has been made; then the name and count of each quota that it owns, joined by FF. What is missing is empty.
-- It returns how many quotas those are.
local function describe(id)
  local sale, settings = open_sale(id, get(SALE .. id)), get(SETTINGS .. id) or ''
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3] = sale.fault or OK, get(SALE .. id) or '', settings
  reply[n + 4], reply[n + 5] = get(WRITTEN_OFF .. id) or '', sale.has_line and get(LINE .. id) or ''
  reply[n + 6] = sale.has_line and (sale.fault and get(DRAWN .. id) or not sale.fault and is_drawn(sale)) and '1' or ''

  local counts = {}
  for name in pairs(find(settings, '"quotas":', 1, true) and cjson.decode(settings).quotas or {}) do
    counts[#counts + 1] = name .. '\255' .. (get(QUOTA .. id .. '\0' .. name) or '')
  end
  reply[n + 7] = table.concat(counts, '\255')
  return #counts
end
