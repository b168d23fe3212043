-- Returns whether a sale's draw has been made. Its seed may be shown from then on, so that is stored at once, even by
-- a read, and no later step of the clock or the window opens the draw again.
local function is_drawn(sale)
  if get(DRAWN .. sale.id) then return true end
  if sale.not_started then return false end
  redis.pcall('HSET', STATE, DRAWN .. sale.id, '1')
  cached[DRAWN .. sale.id] = '1'
  return true
end
