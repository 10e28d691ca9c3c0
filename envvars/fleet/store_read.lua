-- Reads. Each answer is one JSON text, which is quicker to parse than Redis's own lists.
local function list(items)
  return '[' .. table.concat(items, ',') .. ']'
end

-- For each cohort: how many started after `moment`, and how many were heard since each of `cuts`.
local function count()
  local applications = {}
  for i, name in ipairs(job.applications) do
    local key, cohorts = keys_of(name), {}
    local standings = call('HGETALL', key .. 'standings')
    for j = 1, #standings, 2 do
      local cohort, heard = standings[j], {}
      for k, cut in ipairs(job.cuts) do
        heard[k] = heard[k - 1] == 0 and 0 or call('ZCOUNT', key .. 'heard:' .. cohort, cut, '+inf')
      end
      if heard[1] > 0 then
        local late = call('ZCOUNT', key .. 'started:' .. cohort, '(' .. job.moment, '+inf')
        cohorts[#cohorts + 1] = list({'"' .. cohort .. '"', standings[j + 1], late, list(heard)})
      end
    end
    applications[i] = list({call('GET', key .. 'crowded') or 'null', list(cohorts)})
  end
  return list({cjson.encode((coverage())), list(applications)})
end

-- `heard_of(index, row)` says when an instance was last heard, or nothing to leave it out.
local function describe(key, ids, heard_of)
  local found, standings, seen = {}, {}, {}
  local identities = #ids > 0 and call('HMGET', key .. 'identities', unpack(ids))
  for i, text in ipairs(identities and call('HMGET', key .. 'rows', unpack(ids)) or {}) do
    local row = parse(text)
    local heard = heard_of(i, row)
    if heard and row and not seen[row.cohort] then
      seen[row.cohort] = call('HGET', key .. 'standings', row.cohort)
      standings[#standings + 1] = '"' .. row.cohort .. '":' .. (seen[row.cohort] or 'null')
    end
    if heard and row and seen[row.cohort] and identities[i] then
      local names = '"' .. row.cohort .. '","' .. row.reads .. '"'
      found[#found + 1] = list({cjson.encode(ids[i]), identities[i], names, row.started, heard})
    end
  end
  return '"rows":' .. list(found) .. ',"standings":{' .. table.concat(standings, ',') .. '}'
end

-- Of each of `picks`: a cohort, a span of last reports, how many to skip and how many to take.
local function members()
  local key, ids, heard = keys_of(job.application), {}, {}
  for _, pick in ipairs(job.picks) do
    local set = key .. 'heard:' .. pick[1]
    -- By rank, since skipping in a range of scores takes time.
    local first = call('ZCOUNT', set, '-inf', '(' .. pick[2]) + pick[4]
    local last = math.min(call('ZCOUNT', set, '-inf', '(' .. pick[3]), first + pick[5]) - 1
    local found = last >= first and call('ZRANGE', set, first, last, 'WITHSCORES') or {}
    for i = 1, #found, 2 do
      ids[#ids + 1], heard[#heard + 1] = found[i], found[i + 1]
    end
  end
  return '{' .. describe(key, ids, function(i) return heard[i] end) .. '}'
end

-- A span of a cohort in the order of its starts, which its members' reports leave as it is.
local function roll()
  local key = keys_of(job.application)
  local ids = call('ZRANGE', key .. 'started:' .. job.cohort, job.first, job.first + job.most - 1)
  local heard = key .. 'heard:' .. job.cohort
  return '{' .. describe(key, ids, function(i) return call('ZSCORE', heard, ids[i]) end) .. '}'
end

-- Live instances in order. The silent leave the order as they are met, and return when they report.
local function page()
  local key, ids, silent = keys_of(job.application), {}, {}
  local places = call('ZRANGEBYLEX', key .. 'order', '[' .. job.after .. '\1', '+', 'LIMIT', 0, job.most)
  for i, place in ipairs(places) do
    ids[i] = place:sub(place:find('\0', 1, true) + 1)
  end
  local found = describe(key, ids, function(i, row)
    local heard = row and call('ZSCORE', key .. 'heard:' .. row.cohort, ids[i])
    if heard and heard - job.since >= 0 then
      return heard
    end
    silent[#silent + 1] = places[i]
  end)
  if #silent > 0 then
    call('ZREM', key .. 'order', unpack(silent))
  end
  local last = #places == job.most and places[#places]
  return '{' .. found .. ',"last":' .. cjson.encode(last and last:sub(1, last:find('\0', 1, true) - 1)) .. '}'
end

return ({count = count, members = members, roll = roll, page = page})[job.read]()
