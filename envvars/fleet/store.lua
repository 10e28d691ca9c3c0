-- The operations of store.py, which describes the keys and appends the call of one of these.
-- KEYS: the coverage, then reports, started, heard and expiry for each application.
-- ARGV: the time, the longest gap between heartbeats, then the operation's own.
local now, longest_gap = ARGV[1], tonumber(ARGV[2])

local function coverage()
  return redis.call('HMGET', KEYS[1], 'began', 'paused', 'resumed', 'pulse')
end

local function heartbeat()
  local last = redis.call('HGET', KEYS[1], 'pulse')
  if not last then
    redis.call('HSET', KEYS[1], 'began', now, 'paused', now, 'resumed', now, 'pulse', now)
  elseif now - last > longest_gap then
    redis.call('HSET', KEYS[1], 'paused', last, 'resumed', now, 'pulse', now)
  elseif now - last > 0 then
    redis.call('HSET', KEYS[1], 'pulse', now)
  end
  return coverage()
end

-- ARGV: the most instances, the keys' lifetime, then id, report, start and expiry for each.
local function record()
  local reports, started, heard, expiry = KEYS[2], KEYS[3], KEYS[4], KEYS[5]
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, 1000)) do
    redis.call('HDEL', reports, id)
    redis.call('HDEL', started, id)
    redis.call('ZREM', heard, id)
    redis.call('ZREM', expiry, id)
  end

  local room = ARGV[3] - redis.call('HLEN', reports)
  for i = 5, #ARGV, 4 do
    room = room - 1 + redis.call('HEXISTS', reports, ARGV[i])
  end
  if room < 0 then
    return false
  end

  local moved = {}
  for i = 5, #ARGV, 4 do
    local id, report = ARGV[i], ARGV[i + 1]
    local before = redis.call('HGET', reports, id)
    if before and before:match('%d+') ~= report:match('%d+') then
      moved[#moved + 1] = (i - 5) / 4
    end
    redis.call('HSET', reports, id, report)
    -- The first word stands, so that a delayed report cannot move the start past a write.
    redis.call('HSETNX', started, id, ARGV[i + 2])
    redis.call('ZADD', heard, now, id)
    redis.call('ZADD', expiry, ARGV[i + 3], id)
  end
  for i = 2, 5 do
    redis.call('PEXPIRE', KEYS[i], ARGV[4])
  end
  return {heartbeat(), moved}
end

-- ARGV: the oldest report wanted. Each application's rows are one JSON text, quick to parse.
local function read()
  local answer = {coverage()}
  for k = 2, #KEYS, 4 do
    local heard = redis.call('ZRANGEBYSCORE', KEYS[k + 2], ARGV[3], '+inf', 'WITHSCORES')
    local rows = {}
    for i = 1, #heard, 2 do
      local report = redis.call('HGET', KEYS[k], heard[i])
      local started = redis.call('HGET', KEYS[k + 1], heard[i])
      if report and started then
        rows[#rows + 1] = '[' .. report .. ',' .. started .. ',' .. heard[i + 1] .. ']'
      end
    end
    answer[#answer + 1] = '[' .. table.concat(rows, ',') .. ']'
  end
  return answer
end
