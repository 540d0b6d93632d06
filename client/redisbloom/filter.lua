-- Every operation on a hotkey Bloom filter. docs/bloom.md describes the format.
--
--   KEYS[1]  hotkey-bloom:{NAME}       the filter in use
--   KEYS[2]  hotkey-bloom:{NAME}:next  the filter being built
--   ARGV     an operation, and its arguments
--
-- A filter's header and bits are one string, so Redis cannot evict a part of it.

local LIVE, NEXT = KEYS[1], KEYS[2]
local MARKER, HEADER_BYTES = 'hotkey-bloom/1', 128

-- Like redis.call, but an error names the command, which Redis leaves out when an ACL forbids it.
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == 'table' and reply.err then error({err = reply.err .. ' (in ' .. command .. ')'}) end
  return reply
end

-- Returns the filter at a key, or nil if there is none.
local function open(key)
  local header = call('GETRANGE', key, 0, HEADER_BYTES - 1)
  if header == '' then return nil end
  local marker, bits, hashes, builder, history = header:match('^(%S+) (%d+) (%d+) (%S+) (%S+) *$')
  if marker ~= MARKER then error(key .. ' holds something other than a ' .. MARKER .. ' filter') end
  return {key = key, bits = tonumber(bits), hashes = tonumber(hashes), builder = builder, history = history}
end

-- The replication id changes at a restart or failover, which may have lost some adds.
-- A replica reports its master's, however far behind it is.
local function history()
  local info = call('INFO', 'replication')
  if not info:find('role:master', 1, true) then error({err = 'ERR the filter needs a master, and this is a replica'}) end
  return info:match('master_replid:(%x+)')
end

-- A write that changes nothing. It fails wherever adds do: on a replica, and on a master
-- that refuses writes. A full Redis allows it, and then all of the script's other writes.
local function begin_writing(live)
  if live then call('RENAME', LIVE, LIVE) else call('DEL', LIVE) end
end

local function trusted(filter)
  return filter ~= nil and filter.history == history()
end

local function hash(item)
  local digest = redis.sha1hex(item)
  return tonumber(digest:sub(1, 8), 16), tonumber(digest:sub(9, 16), 16)
end

local function offset(filter, a, b, i)
  return HEADER_BYTES * 8 + (a + i * b) % filter.bits
end

-- Adds the items from ARGV[first] on.
local function add(filter, first)
  if not filter then return end
  local command = {'BITFIELD', filter.key}
  for n = first, #ARGV do
    local a, b = hash(ARGV[n])
    for i = 0, filter.hashes - 1 do
      local at = 3 + 4 * i
      command[at], command[at + 1], command[at + 2], command[at + 3] = 'SET', 'u1', ('%d'):format(offset(filter, a, b, i)), '1'
    end
    call(unpack(command))
  end
end

local function lacks(filter, item)
  local a, b = hash(item)
  for i = 0, filter.hashes - 1 do
    if call('GETBIT', filter.key, offset(filter, a, b, i)) == 0 then return true end
  end
  return false
end

local function built_by(builder, key)
  local filter = open(key)
  return filter and filter.builder == builder and filter or nil
end

local operations = {}

-- add ITEM...
function operations.add()
  local live = open(LIVE)
  begin_writing(live) -- an add needs no memory
  add(live, 2)
  add(open(NEXT), 2)
  return 1
end

-- absent ITEM... returns the places, from 0, of the items that were never added.
function operations.absent()
  local filter, places = open(LIVE), {}
  if not filter then return places end
  for n = 2, #ARGV do
    if lacks(filter, ARGV[n]) then places[#places + 1] = n - 2 end
  end
  if #places == 0 or not trusted(filter) then return {} end
  begin_writing(filter) -- or else the filter may lack the keys of writers that were refused
  return places
end

function operations.drop()
  return call('DEL', LIVE, NEXT)
end

-- The rest rebuild. Each may be repeated, as a client does when it loses a reply.

-- begin BUILDER LEASE_MS BITS HASHES UNLESS_LEFT_MS returns 0 if another builder
-- is at work, or if UNLESS_LEFT_MS is positive and the filter lives longer than that.
function operations.begin(builder, lease, bits, hashes, unless_left)
  local live, left = open(LIVE), tonumber(unless_left)
  if left > 0 and trusted(live) and call('PTTL', LIVE) > left then return 0 end
  local other = open(NEXT)
  if trusted(other) then return other.builder == builder and 1 or 0 end
  local header = table.concat({MARKER, bits, hashes, builder, history()}, ' ')
  call('SET', NEXT, header .. (' '):rep(HEADER_BYTES - #header), 'PX', lease)
  call('SETBIT', NEXT, HEADER_BYTES * 8 + bits - 1, 0)
  return 1
end

-- feed BUILDER LEASE_MS ITEM... returns 0 if the builder's filter is gone.
function operations.feed(builder, lease)
  local filter = built_by(builder, NEXT)
  if not filter then return 0 end
  call('PEXPIRE', NEXT, lease) -- first, so that a full Redis allows the adds
  add(filter, 4)
  return 1
end

-- finish BUILDER MAX_AGE_MS returns 0 if the builder's filter is gone.
function operations.finish(builder, max_age)
  if trusted(built_by(builder, NEXT)) then
    call('RENAME', NEXT, LIVE)
    return call('PEXPIRE', LIVE, max_age)
  end
  return built_by(builder, LIVE) and 1 or 0
end

-- abandon BUILDER
function operations.abandon(builder)
  return built_by(builder, NEXT) and call('DEL', NEXT) or 0
end

local operation = operations[ARGV[1]] or error('unknown operation')
return operation(unpack(ARGV, 2, 6))
