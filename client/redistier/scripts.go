package redistier

import "github.com/hotkey/hotkey/client/internal/redisconn"

// prelude's call runs a command on the script's key. It returns nothing for an
// error that has the code in spared. Other errors get the command's name, which
// Redis leaves out when an ACL forbids it.
const prelude = `
local function call(spared, command, ...)
	local reply = redis.pcall(command, KEYS[1], ...)
	if type(reply) ~= 'table' or not reply.err then return reply end
	if spared and reply.err:find(spared, 1, true) then return nil end
	error({err = reply.err .. ' (in ' .. command .. ')'})
end
local stored, ttl = call('WRONGTYPE', 'GET'), call(nil, 'PTTL')
`

// claimScript returns an entry or another's token, with its life. If there is
// neither, or only the garbage in ARGV[3], it sets the token in ARGV[1] for ARGV[2] ms.
// SET NX changes nothing there, but a replica refuses it.
var claimScript = redisconn.NewScriptOnce(prelude + `
if stored and ttl >= 0 and stored ~= ARGV[3] then
	call('OOM', 'SET', '', 'NX')
	return {stored, ttl}
end
call(nil, 'SET', ARGV[1], 'PX', ARGV[2])
return {ARGV[1], 0}`)

// reserveScript puts the token in ARGV[1] before an entry that has none, and at
// most ARGV[2] ms to live.
var reserveScript = redisconn.NewScriptOnce(prelude + `
local kind = stored and stored:sub(1, 3)
if kind ~= '` + valueMark + `' and kind ~= '` + notFoundMark + `' or ttl <= 0 or ttl > tonumber(ARGV[2]) then return 0 end
return call('OOM', 'SET', ARGV[1] .. stored, 'PX', ttl) and 1 or 0`)

// swapScript does nothing unless the token in ARGV[1] is still there. It then stores
// ARGV[2] for ARGV[3] ms or, if that is empty, only takes the token away. A full
// Redis refuses the SET, and others must not be left waiting for the token.
var swapScript = redisconn.NewScript(prelude + `
if not stored or stored:sub(1, #ARGV[1]) ~= ARGV[1] then return 0 end
local new, life = ARGV[2], ARGV[3]
if new == '' then new, life = stored:sub(#ARGV[1] + 1), math.max(ttl, 1) end
if new == '' or not call('OOM', 'SET', new, 'PX', life) then call(nil, 'UNLINK') end
return 1`)
