-- Takes reports. Instances with the same news move as a group, and the writes of all are gathered.
-- A group's `cohort` and `reads` are shared. Its `starts` and `places` have one item for each id.
local RENEWAL_MILLISECONDS = 60000
local opened = {}

local function open(name)
  opened[name] = opened[name]
    or {key = keys_of(name), gathered = {}, met = {}, receipts = {}, joined = {}, left = {}, users = {}}
  return opened[name]
end

-- Adds `items` to a command, each after its label, if there are any: a list, or one text for all.
local function gather(app, command, part, items, labels)
  local name = command .. part
  local list = app.gathered[name] or {command, app.key .. part}
  local last, shared = #list, type(labels) == 'string' and labels
  app.gathered[name] = list
  if labels then
    for i = 1, #items do
      list[last + 1], list[last + 2], last = shared or labels[i], items[i], last + 2
    end
  else
    for i = 1, #items do
      list[last + i] = items[i]
    end
  end
end

local function send(app)
  for name, list in pairs(app.gathered) do
    call(unpack(list))
    app.gathered[name] = nil
  end
end

local function is(state, group)
  return group and group.cohort:sub(1, #state) == state
end

local function group_of_one(text)
  local row = parse(text)
  return row and {cohort = row.cohort, reads = row.reads, starts = {row.started}, places = {row.place}}
end

local function rows_of(group)
  local rows, head = {}, group.cohort .. ' ' .. group.reads .. ' '
  for i = 1, #group.starts do
    rows[i] = head .. group.starts[i] .. ' ' .. group.places[i]
  end
  return rows
end

-- Either group may be nil, for an instance that is new or is being forgotten.
local function move(app, ids, old, new)
  local from, to = old and old.cohort, new and new.cohort
  if from ~= to then
    app.news = true
    if from then
      gather(app, 'ZREM', 'heard:' .. from, ids)
      gather(app, 'ZREM', 'started:' .. from, ids)
      app.left[from] = true
    end
    if to then
      gather(app, 'ZADD', 'started:' .. to, ids, new.starts)
    end
  end
  if old and not (new and new.reads == old.reads) then
    app.users[old.reads] = (app.users[old.reads] or 0) - #ids
  end
  if new and not (old and new.reads == old.reads) then
    app.users[new.reads] = (app.users[new.reads] or 0) + #ids
  end
  -- Only an instance that is told of in full, and so alone, can change its place.
  local stays = old and new and old.places[1] == new.places[1]
  if is('running', old) and not (stays and is('running', new)) then
    gather(app, 'ZREM', 'order', old.places)
  end
  if is('exited', old) and not is('exited', new) then
    gather(app, 'ZREM', 'exits', ids)
  end
  if not new then
    gather(app, 'HDEL', 'rows', ids)
    gather(app, 'HDEL', 'identities', ids)
    return
  end
  if from ~= to or old.reads ~= new.reads or not stays then
    gather(app, 'HSET', 'rows', rows_of(new), ids)
  end
  app.joined[to] = true
  gather(app, 'ZADD', 'heard:' .. to, ids, now)
  if is('running', new) then
    gather(app, 'ZADD', 'order', new.places, '0')
  elseif is('exited', new) then
    gather(app, 'ZADD', 'exits', ids, now)
  end
end

-- Forget the first `most` of a sorted set that were last heard by `latest`. Returns how many.
local function forget(app, part, latest, most)
  local ids = most > 0 and call('ZRANGEBYSCORE', app.key .. part, '-inf', latest, 'LIMIT', 0, most) or {}
  if #ids > 0 then
    gather(app, 'ZREM', part, ids)
    for i, text in ipairs(call('HMGET', app.key .. 'rows', unpack(ids))) do
      move(app, {ids[i]}, group_of_one(text), nil)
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

-- The cohort and the reads that a receipt names, and how their rows begin. False if they are gone.
local function named_by(app, receipt)
  if app.receipts[receipt] == nil then
    local cohort, reads = receipt:match('^([^ /]+)/([^ /]+)$')
    local exists = cohort and call('HEXISTS', app.key .. 'standings', cohort) == 1
    app.receipts[receipt] = exists and {cohort, reads, cohort .. ' ' .. reads .. ' '} or false
  end
  return app.receipts[receipt]
end

-- Nothing, unless each of the rows is what the receipt names.
local function group_by_receipt(app, texts, receipt)
  local named, starts, places = named_by(app, receipt), {}, {}
  if not named then
    return
  end
  local head, sub, find = named[3], string.sub, string.find
  for i = 1, #texts do
    local text = texts[i]
    if not text or find(text, head, 1, true) ~= 1 then
      return
    end
    local gap = find(text, ' ', #head + 1, true)
    starts[i], places[i] = sub(text, #head + 1, gap - 1), sub(text, gap + 1)
  end
  return {cohort = named[1], reads = named[2], starts = starts, places = places}
end

-- Those of `ids` that `report` has not named before. What others have said of them is written first.
local function claim(app, ids, report)
  local own, met = {}, app.met
  for i = 1, #ids do
    local id = ids[i]
    if met[id] ~= report then
      if met[id] then
        send(app)
      end
      met[id], own[#own + 1] = report, id
    end
  end
  return own
end

-- Each update's ids and their group, and how many are new. Nothing, if a receipt is out of date.
local function look_up(app, updates)
  local found, fresh = {}, 0
  -- From the end, so that an id's last word stands.
  for i = #updates, 1, -1 do
    local ids, receipt = claim(app, updates[i][1], found), updates[i][2]
    local texts = #ids > 0 and call('HMGET', app.key .. 'rows', unpack(ids)) or {}
    local old = receipt == '' and group_of_one(texts[1]) or group_by_receipt(app, texts, receipt)
    if receipt ~= '' and not old then
      return
    end
    found[i], fresh = {ids, old}, fresh + (old and 0 or #ids)
  end
  return found, fresh
end

local function updated(old, id, update)
  local _, _, cohort, reads, _, position, age = unpack(update)
  return {
    cohort = cohort ~= '' and cohort or old.cohort,
    reads = reads ~= '' and reads or old.reads,
    -- The first word stands, so that a delayed report cannot move the start past a write.
    starts = old and old.starts or {string.format('%.0f', now - age)},
    places = position ~= '' and {position .. '\0' .. id} or old.places,
  }
end

local function revision_of(group)
  return group.cohort:match(':[^:]*')
end

-- Returns a receipt for each update, and how many instances have moved to each cohort's revision.
local function take(app, updates)
  local found, fresh = look_up(app, updates)
  local lacking = 0
  if found and fresh > 0 then
    send(app)
    lacking = call('HLEN', app.key .. 'rows') + fresh - job.most
  end
  if lacking > 0 then
    lacking = forget_old(app, 0, job.exited_retention, lacking)
    found = look_up(app, updates)
  end
  if not found then
    return {outdated = true}
  end
  if lacking > 0 then
    call('SET', app.key .. 'crowded', now, 'PX', job.retention)
  end

  local answer = {crowded = lacking > 0, receipts = {}, moved = {}}
  for i, update in ipairs(updates) do
    local ids, old, identity = found[i][1], found[i][2], update[5]
    local new = updated(old, update[1][1], update)
    answer.receipts[i] = new.cohort .. '/' .. new.reads
    if #ids > 0 and (old or lacking <= 0) then
      move(app, ids, old, new)
      if identity ~= '' then
        gather(app, 'HSET', 'identities', {identity}, ids)
      end
      if old and old.cohort ~= new.cohort and revision_of(old) ~= revision_of(new) then
        answer.moved[new.cohort] = (answer.moved[new.cohort] or 0) + #ids
      end
    end
  end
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

-- All of an application's keys expire at one moment: a row is found only through its cohort's.
local function prolong(app)
  local key, lifetime, cohorts = app.key, 2 * job.retention, app.joined
  local left = call('PTTL', key .. 'rows')
  if left < lifetime - RENEWAL_MILLISECONDS then
    left = lifetime
    for _, cohort in ipairs(call('HKEYS', key .. 'standings')) do
      cohorts[cohort] = true
    end
  end
  for cohort in pairs(cohorts) do
    call('PEXPIRE', key .. 'heard:' .. cohort, left)
    call('PEXPIRE', key .. 'started:' .. cohort, left)
  end
  for _, part in ipairs({'rows', 'identities', 'standings', 'reads', 'readers', 'order', 'exits'}) do
    call('PEXPIRE', key .. part, left)
  end
end

local function close(name, app)
  local key = app.key
  send(app)
  for cohort in pairs(app.joined) do
    if job.texts[cohort] then
      call('HSETNX', key .. 'standings', cohort, job.texts[cohort])
    end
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
  prolong(app)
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
