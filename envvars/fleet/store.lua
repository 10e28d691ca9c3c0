-- What the operations of store.py share. It describes the keys, and appends one of the other files.
local prefix, now, job = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local call = redis.call
local MEMORY, RELEASED_MEMORY = prefix .. 'v2:memory', prefix .. 'v1:memory'

local function keys_of(application)
  return prefix .. 'v2:' .. application .. ':'
end

-- While a server of release 0.1 runs, some reports go to its keys, so the record begins after it.
local function coverage()
  local stamps = call('HMGET', MEMORY, 'began', 'paused', 'resumed', 'pulse')
  local released = call('HGET', RELEASED_MEMORY, 'pulse')
  for i = 1, 3 do
    if released and stamps[i] and released - stamps[i] > 0 then
      stamps[i] = released
    end
  end
  return stamps, released
end

local function heartbeat()
  local stamps, released = coverage()
  local last = stamps[4]
  if not last then
    call('HSET', MEMORY, 'began', now, 'paused', now, 'resumed', now, 'pulse', now)
  elseif now - last > job.longest_gap then
    call('HSET', MEMORY, 'paused', last, 'resumed', now, 'pulse', now)
  elseif now - last > 0 then
    call('HSET', MEMORY, 'pulse', now)
  end
  -- That server lacks our reports just so. Told that Redis was emptied, it vouches for nothing.
  if released and now - released <= 2 * job.longest_gap then
    call('HSET', RELEASED_MEMORY, 'began', now, 'paused', now, 'resumed', now)
  end
  return (coverage())
end

local function parse(text)
  if text then
    local cohort, reads, started, place = text:match('^(%S+) (%S+) (%S+) (.*)$')
    return {cohort = cohort, reads = reads, started = started, place = place}
  end
end
