-- Makes a page of lost indexes again from STATE. This is the only scan. Its cursor means nothing to another server, but
-- then the epoch has changed too.
--
-- LOST    the letters of the keys, as look.lua gives them
-- CURSOR  where to go on
-- Reply   the next cursor

local LOST, CURSOR = ARGV[3], ARGV[4]
local FIELDS_IN_A_PAGE = 512

local function next_number(field)
  changed[field] = format('%d', (get(field) or 0) + 1)
  return changed[field]
end

local function index_place(name, value)
  local cut = find(name, '\0', 1, true)
  local base, score, shelf = sub(name, 1, cut), match(value, '^(%d+) %d+\255([^\255]*)')
  if not score then return end
  local label = sub('0000000000000000', #score + 1) .. score .. sub(name, cut + 1)
  call('ZADD', LINES, '0', base .. 'o', '0', base .. 'o' .. label, '0', base .. 'f\255')
  if shelf ~= '' then call('ZADD', LINES, '0', base .. 's' .. shelf .. '\254' .. label) end
end

local cursor, page = unpack(call('HSCAN', STATE, CURSOR, 'COUNT', FIELDS_IN_A_PAGE))
local lost_due, lost_lines, lost_sales, lost_parked = find(LOST, 'd'), find(LOST, 'l'), find(LOST, 's'), find(LOST, 'p')
for i = 1, #page, 2 do
  local field, value = page[i], page[i + 1]
  local kind, name = sub(field, 1, 1), sub(field, 2)
  if kind == SALE and lost_sales and get(SETTINGS .. name) then
    call('ZADD', SALES, next_number('#feed'), name)
  elseif kind == PARKED_ORDER and lost_parked then
    call('ZADD', PARKED, next_number('#parked_ever'), name)
  elseif kind == PLACE and lost_lines then
    index_place(name, value)
  elseif lost_due then
    local job = find(field, '^[1-9a-f][^.]*$') and field or kind == LINE and LINE_JOB .. name
      or kind == SETTINGS and find(value, '"deleted":true', 1, true) and DELETION_JOB .. name
    if job then call('ZADD', DUE, AT_ONCE, job) end
    if kind == MEMBER then call('ZADD', DUE, format('%d', now + 60000), MEMBER_JOB .. name) end
  end
end
reply[4] = cursor
return commit()
