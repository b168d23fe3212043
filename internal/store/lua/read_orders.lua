-- Reads blocks and the changes of their orders, or any fields as they are.
--
-- WHAT  'fields'  FIELDS are any. The reply has each value.
--       'quotas'  FIELDS are sales, each followed by some of its quotas. The reply has each one's fault or OK, and each count.
--       'orders'  FIELDS are, for each order, its block and its change. The reply has its sale's fault or OK, and those two.
--       'blocks'  FIELDS are blocks. The reply has for each the block, and its orders' changes, joined by FF.
--       'chain'   FIELDS are a sale and one of its blocks. The reply has the sale's fault or OK, and then a page of blocks
--                 as for 'blocks', from that one back.
--       'users'   FIELDS are, for each user, a sale and their entry there. The reply has for each the sale's fault, POSTPONED
--                 or OK; how many blocks follow; and those blocks as for 'blocks', with only the user's changes.

local WHAT = ARGV[3]
local CHAIN_ORDERS = 256

cache_fields()
local blocks_left = 2500 -- after which users are postponed, so that no run keeps Redis busy for long

local function add(text) reply[#reply + 1] = text or '' end

-- Reads the changes of all the blocks together, or only those of one user's orders.
local function add_blocks(names, blocks, user)
  local wanted, ends = {}, {}
  for i, name in ipairs(names) do
    for index, its_user in string.gmatch(blocks[i] or '', '\255(%x)%d+\254([^\254]*)') do
      if not user or user == its_user then wanted[#wanted + 1] = name .. '.' .. index end
    end
    ends[i] = #wanted
  end
  local changes, done = {}, 0
  for i = 1, #names do
    if #changes < ends[i] then
      local some = call('HMGET', STATE, unpack(wanted, #changes + 1, math.min(#changes + 2000, #wanted)))
      for j = 1, #some do changes[#changes + 1] = some[j] or '' end
    end
    add(blocks[i])
    add(ends[i] > done and table.concat(changes, '\255', done + 1, ends[i]))
    done = ends[i]
  end
end

local function add_user(sale, field, entry)
  local names, seen = {}, {}
  for name in string.gmatch(match(entry or '', '^%d+ %d+(.*)') or '', ' ([^ :]+)') do
    if not seen[name] and #names < 2000 then names[#names + 1] = name end
    seen[name] = true
  end
  local code = sale.fault or blocks_left < 0 and #names > 8 and POSTPONED or OK
  add(code)
  add(format('%d', code == OK and #names or 0))
  if code ~= OK or not names[1] then return end
  blocks_left = blocks_left - #names
  add_blocks(names, call('HMGET', STATE, unpack(names)), sub(field, #sale.id + 3))
end

if WHAT == 'fields' then
  for i = FIRST_FIELD, #fields do add(found[i]) end
elseif WHAT == 'quotas' then
  for i = FIRST_FIELD, #fields do add(sub(fields[i], 1, 1) == SALE and (sale_of(sub(fields[i], 2)).fault or OK) or found[i]) end
elseif WHAT == 'orders' then
  for i = FIRST_FIELD, #fields, 2 do
    local sale_id = sale_id_in(found[i])
    add(sale_id and sale_of(sale_id).fault or not sale_id and is_rebuilding and BUSY or OK)
    add(found[i])
    add(found[i + 1])
  end
elseif WHAT == 'blocks' then
  add_blocks({unpack(fields, FIRST_FIELD, #fields)}, {unpack(found, FIRST_FIELD, #fields)})
elseif WHAT == 'chain' then
  add(sale_of(sub(fields[FIRST_FIELD], 2)).fault or OK)
  local names, blocks, name, bytes = {}, {}, fields[FIRST_FIELD + 1], 0
  while name and name ~= '-' and #names < CHAIN_ORDERS and bytes < 64 * CHAIN_ORDERS do
    local block = get(name)
    names[#names + 1] = name
    blocks[#names] = block
    name, bytes = match(block or '', '^%S+'), bytes + #(block or '')
  end
  add_blocks(names, blocks)
else
  for i = FIRST_FIELD, #fields, 2 do add_user(sale_of(sub(fields[i], 2)), fields[i + 1], found[i + 1]) end
end
return reply
