-- Collects a run's writes, and makes them all at the end. A script changes STATE through `changed`, or for speed
-- through `writes`, and marks the sales that it has `changed`.

local LAST_TICK = 2251799813600000 -- a little under 2 ^ 51: see idgen.go
local FIELDS_AT_A_TIME = 2000 -- unpack fails on a long list

local writes, written = {nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil}, 0 -- field, value, ...
local unfinished -- position in `writes`, terms, ...: sales' fields that lack the ID of the queue's next entry
local entry, entry_orders = nil, 0 -- the queue's next
local deadlines -- score, member, ...
local events -- what the instance must remember, beyond what it has asked for
local flushers -- functions that put what a part has kept to itself into `changed`
local is_change = false -- the run has done something that must not be lost

-- Returns the first of some new ticks, or nil if IDs have run out. A tick is never behind the clock.
local function take_ticks(how_many)
  local first, last = (seconds - 1640995200) * 1048576 + microseconds, tonumber(last_tick, 16)
  if first <= last then first = last + 1 end
  if first > LAST_TICK then return nil end
  last_tick = format('%x', first + how_many - 1)
  return first
end

-- Ends a write, and returns its reply. `finish_reply`, if given, runs when `changed` has everything. A purchase starts
-- with a write that grows memory, so a full Redis refuses it whole. `with_entry` has the queue's entry follow the reply, as a
-- second string, since Lua hashes each byte of a string that it makes.
local function commit(finish_reply, with_entry)
  for i = 1, flushers and #flushers or 0 do flushers[i]() end
  if deadlines then call('ZADD', DUE, unpack(deadlines)) end
  local entry_id
  if entry then
    entry = entry[2] and table.concat(entry, '\0') or entry[1]
    entry_id = call('XADD', QUEUE, 'NOMKSTREAM', '*', format('%d', entry_orders), entry)
    if not entry_id then return redis.error_reply(UNSURE) end
    depth = format('%x', tonumber(depth, 16) + entry_orders)
  end
  for i = 1, unfinished and #unfinished or 0, 2 do
    writes[unfinished[i]] = writes[unfinished[i]] .. entry_id .. unfinished[i + 1]
  end
  for i = 1, sales and #sales or 0 do
    local sale = sales[i]
    if sale.changed then
      changed[SALE .. sale.id] = format('%d %d %s %s %s', sale.remaining, sale.pending, sale.newest, sale.entry or entry_id, sale.terms)
    end
  end
  if finish_reply then finish_reply() end

  if changed then
    local list, n = writes, written -- a loop reaches locals faster
    for field, value in next, changed do
      if value then
        list[n + 1] = field
        list[n + 2] = value
        n = n + 2
      else
        call('HDEL', STATE, field)
      end
    end
    written = n
  end
  -- Handing back what Redis has lost is no new change.
  if (entry or events or is_change) and not find(epoch, 'calling', 1, true) then
    count = format('%x', tonumber(count, 16) + 1)
    reply[2] = count
    reply[3] = found[MEMBER_AT]
    writes[written + 1] = fields[MEMBER_AT]
    writes[written + 2] = count
    written = written + 2
  end
  reply = table.concat(reply, '\0')
  if events then reply = reply .. events end
  with_entry = with_entry and entry
  if with_entry then
    reply = reply .. '\0' .. KEPT_ENTRY
    call('HSET', STATE, fields[RECEIPT_AT] .. KEPT_ENTRY, entry)
  end

  while written > FIELDS_AT_A_TIME do
    call('HSET', STATE, unpack(writes, written - FIELDS_AT_A_TIME + 1, written))
    written = written - FIELDS_AT_A_TIME
  end
  call('HSET', STATE, HEAD, epoch .. ' ' .. trusted .. ' ' .. count .. ' ' .. last_tick .. ' ' .. depth,
    fields[RECEIPT_AT], write_number, fields[RECEIPT_AT] .. KEPT_REPLY, reply, unpack(writes, 1, written))
  return with_entry and {reply, entry} or reply
end
