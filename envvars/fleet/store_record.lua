-- Takes reports. Writes are gathered, so that a container costs about as much as one instance.
local opened = {}

local function open(name)
  opened[name] = opened[name] or {key = keys_of(name), gathered = {}, joined = {}, left = {}, users = {}}
  return opened[name]
end

local function gather(app, command, part, a, b)
  local name = command .. part
  local list = app.gathered[name]
  if not list then
    list = {command, app.key .. part}
    app.gathered[name] = list
  end
  list[#list + 1] = a
  list[#list + 1] = b
end

local function send(app)
  for _, list in pairs(app.gathered) do
    call(unpack(list))
  end
  app.gathered = {}
end

local function is(state, row)
  return row and row.cohort:sub(1, #state) == state
end

-- Either row may be nil, for an instance that is new or is being forgotten.
local function move(app, id, old, new)
  local from, to = old and old.cohort, new and new.cohort
  if from ~= to then
    app.news = true
    if from then
      gather(app, 'ZREM', 'heard:' .. from, id)
      gather(app, 'ZREM', 'started:' .. from, id)
      app.left[from] = true
    end
    if to then
      gather(app, 'ZADD', 'started:' .. to, new.started, id)
    end
  end
  if old and not (new and new.reads == old.reads) then
    app.users[old.reads] = (app.users[old.reads] or 0) - 1
  end
  if new and not (old and new.reads == old.reads) then
    app.users[new.reads] = (app.users[new.reads] or 0) + 1
  end
  if is('running', old) and not (is('running', new) and new.place == old.place) then
    gather(app, 'ZREM', 'order', old.place)
  end
  if is('exited', old) and not is('exited', new) then
    gather(app, 'ZREM', 'exits', id)
  end
  if not new then
    gather(app, 'HDEL', 'rows', id)
    gather(app, 'HDEL', 'identities', id)
    return
  end
  if from ~= to or old.reads ~= new.reads or old.place ~= new.place then
    gather(app, 'HSET', 'rows', id, table.concat({to, new.reads, new.started, new.place}, ' '))
  end
  app.joined[to] = true
  gather(app, 'ZADD', 'heard:' .. to, now, id)
  if is('running', new) then
    gather(app, 'ZADD', 'order', '0', new.place)
  elseif is('exited', new) then
    gather(app, 'ZADD', 'exits', now, id)
  end
end

-- Forget the first `most` of a sorted set that were last heard by `latest`. Returns how many.
local function forget(app, part, latest, most)
  local ids = most > 0 and call('ZRANGEBYSCORE', app.key .. part, '-inf', latest, 'LIMIT', 0, most) or {}
  if #ids > 0 then
    for i, text in ipairs(call('HMGET', app.key .. 'rows', unpack(ids))) do
      gather(app, 'ZREM', part, ids[i])
      move(app, ids[i], parse(text), nil)
    end
    send(app)
  end
  return #ids
end

-- The oldest exits go first. Returns how many of `most` are left to do.
local function forget_old(app, exits_kept, others_kept, most)
  most = most - forget(app, 'exits', now - exits_kept, most)
  for _, cohort in ipairs(most > 0 and call('HKEYS', app.key .. 'standings') or {}) do
    most = most - forget(app, 'heard:' .. cohort, now - others_kept, most)
  end
  return most
end

-- The rows of a report's instances, and how many are new. Nothing, if a receipt is out of date.
local function look_up(app, updates)
  local rows, fresh = {}, 0
  for _, update in ipairs(updates) do
    local ids, receipt = update[1], update[2]
    for i, text in ipairs(call('HMGET', app.key .. 'rows', unpack(ids))) do
      local row = parse(text)
      if receipt ~= '' and not (row and row.cohort .. '/' .. row.reads == receipt) then
        return
      end
      rows[ids[i]], fresh = row, fresh + (row and 0 or 1)
    end
    if receipt ~= '' and call('HEXISTS', app.key .. 'standings', rows[ids[1]].cohort) == 0 then
      return
    end
  end
  return rows, fresh
end

local function either(given, held)
  return given ~= '' and given or held
end

-- Returns a receipt for each update, and how many instances have moved to each cohort's revision.
local function take(app, updates)
  local rows, fresh = look_up(app, updates)
  local lacking = rows and fresh > 0 and call('HLEN', app.key .. 'rows') + fresh - job.most or 0
  if lacking > 0 then
    lacking = forget_old(app, 0, job.exited_retention, lacking)
    rows = look_up(app, updates)
  end
  if not rows then
    return {outdated = true}
  end
  if lacking > 0 then
    call('SET', app.key .. 'crowded', now, 'PX', job.retention)
  end

  local answer, seen = {crowded = lacking > 0, receipts = {}, moved = {}}, {}
  -- From the end, so that an id's last word stands.
  for i = #updates, 1, -1 do
    local ids, _, cohort, reads, identity, position, age = unpack(updates[i])
    local held = rows[ids[1]] or {}
    cohort, reads = either(cohort, held.cohort), either(reads, held.reads)
    answer.receipts[i] = cohort .. '/' .. reads
    local moves = held.cohort and held.cohort:match(':.*:') ~= cohort:match(':.*:')
    for _, id in ipairs(ids) do
      local old = rows[id]
      if not seen[id] and (old or lacking <= 0) then
        seen[id] = true
        -- The first word stands, so that a delayed report cannot move the start past a write.
        local started = old and old.started or string.format('%.0f', now - age)
        local place = position ~= '' and position .. '\0' .. id or old.place
        move(app, id, old, {cohort = cohort, reads = reads, started = started, place = place})
        if identity ~= '' then
          gather(app, 'HSET', 'identities', id, identity)
        end
        answer.moved[cohort] = moves and (answer.moved[cohort] or 0) + 1 or answer.moved[cohort]
      end
    end
  end
  send(app)
  return answer
end

local function tidy(app)
  local last = call('GET', app.key .. 'tidied')
  if not last or math.abs(now - last) >= 1000 then
    if forget_old(app, job.exited_retention, job.retention, job.most_forgotten) > 0 then
      call('SET', app.key .. 'tidied', now, 'PX', job.retention)
    end
  end
end

local function close(name, app)
  local key, lifetime = app.key, 2 * job.retention
  for cohort in pairs(app.joined) do
    if job.texts[cohort] then
      call('HSETNX', key .. 'standings', cohort, job.texts[cohort])
    end
    call('PEXPIRE', key .. 'heard:' .. cohort, lifetime)
    call('PEXPIRE', key .. 'started:' .. cohort, lifetime)
  end
  tidy(app)
  for cohort in pairs(app.left) do
    if call('EXISTS', key .. 'heard:' .. cohort) == 0 then
      call('HDEL', key .. 'standings', cohort)
    end
  end
  for reads, more in pairs(app.users) do
    if call('HINCRBY', key .. 'readers', reads, more) <= 0 then
      call('HDEL', key .. 'readers', reads)
      call('HDEL', key .. 'reads', reads)
    elseif job.texts[reads] then
      call('HSETNX', key .. 'reads', reads, job.texts[reads])
    end
  end
  for _, part in ipairs({'rows', 'identities', 'standings', 'reads', 'readers', 'order', 'exits'}) do
    call('PEXPIRE', key .. part, lifetime)
  end
  if app.news then
    -- A user who may not publish still reports. Waits then look once a second.
    redis.pcall('PUBLISH', job.channel, name)
  end
end

local answers = {}
for i, report in ipairs(job.reports) do
  answers[i] = take(open(report[1]), report[2])
end
for name, app in pairs(opened) do
  close(name, app)
end
return cjson.encode({coverage = heartbeat(), answers = answers})
