-- Frees a page of a deleted sale's memory. Only its settings stay, to keep its ID taken. Those stay in the feed until
-- the instances have had time to learn of them, and the SaleStore has them.
--
-- ID     the sale's
-- Reply  OK, or POSTPONED if there is more to do

local ID = ARGV[3]
local BLOCKS_AT_A_TIME, MEMBERS_AT_A_TIME, FEED_KEPT_MS = 32, 256, 60000

-- miniredis writes a round score as 2e+12, and cannot read that.
local function score_of(key, member)
  local text = call('ZSCORE', key, member) or '0'
  return tonumber(text) or tonumber((string.gsub(text, 'e', '.0e')))
end

local function forget_quotas(text)
  for name in string.gmatch(text, '\253%d+ %d+ ([^\253\255]+)') do changed[QUOTA .. ID .. '\0' .. name] = false end
end

local function purge_blocks(sale)
  for _ = 1, BLOCKS_AT_A_TIME do
    local name = sale.newest
    local block = name ~= '-' and get(name)
    if not block then return true end
    for index, user in string.gmatch(block, '\255(%x)%d+\254([^\254]*)') do
      changed[name .. '.' .. index] = false
      changed[BUYER .. ID .. '\0' .. user] = false
      if get(PARKED_COUNT .. ID) then set_parked(name .. index, false) end
    end
    forget_quotas(block)
    changed[name], changed[UNTOLD .. name] = false, false
    call('ZREM', DUE, name)
    sale.newest, sale.changed = match(block, '^%S+'), true
  end
end

local function purge_line()
  local members = get(LINE .. ID) and call('ZRANGE', LINES, '[' .. ID .. '\0', '(' .. ID .. '\1', 'BYLEX', 'LIMIT', '0', MEMBERS_AT_A_TIME)
  if not (members and members[1]) then return true end
  for _, member in ipairs(members) do
    if sub(member, #ID + 2, #ID + 2) == 'o' then
      local field = PLACE .. ID .. '\0' .. sub(member, #ID + 19)
      forget_quotas(get(field) or '')
      changed[field] = false
    end
  end
  call('ZREM', LINES, unpack(members))
end

local sale = sale_of(ID)
reply[4] = OK
if not is_deleted(sale) then
  call('ZREM', DUE, DELETION_JOB .. ID)
elseif not sale.terms then
  if get('#source') == 'store' and score_of(SALES, ID) > (get('#saved') or 0) + 0 then
    schedule(format('%d', now + FEED_KEPT_MS), DELETION_JOB .. ID)
  elseif score_of(DUE, DELETION_JOB .. ID) <= now then
    call('ZREM', SALES, ID)
    call('ZREM', DUE, DELETION_JOB .. ID)
  end
elseif purge_blocks(sale) and purge_line() then
  sale.changed = false
  for _, kind in ipairs({SALE, WRITTEN_OFF, SALE_STOPS, PARKED_COUNT, LINE, DRAWN}) do changed[kind .. ID] = false end
  call('ZREM', DUE, LINE_JOB .. ID, REBUILD_JOB .. ID, DELETION_JOB .. ID)
  if get(SETTINGS .. ID) then schedule(format('%d', now + FEED_KEPT_MS), DELETION_JOB .. ID) end
else
  reply[4] = POSTPONED
end
return commit()
