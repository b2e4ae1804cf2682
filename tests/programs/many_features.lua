-- Runs much of the interpreter. No table is keyed by an address, so every run makes the same calls.
collectgarbage("stop")
math.randomseed(7)
local total = 0
local function add(value) total = (total * 31 + #tostring(value)) % 1000003 end

local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
add(fib(12))

local words = {}
for i = 1, 150 do words[i] = string.format("%s%03d-%5.2f-%q", ("ab"):rep(i % 5), math.random(999), i / 7, i) end
table.sort(words)
table.sort(words, function(a, b) return #a > #b or #a == #b and a < b end)
local text = table.concat(words, " ")
for word, number in text:gmatch("(%a+)(%d+)") do add(word:upper():reverse() .. tonumber(number) // 3) end
add(text:gsub("%f[%w]%w-b()", "<%0>"))
add(text:gsub("[^%s%d]+", function(found) return found:byte(-1) end))
add(text:find("b0", 10, true))
add(("f(a(b)c)d"):match("%b()") .. ("x=1"):gsub("(%w)=(%w)", {x = "y"}))
add(string.unpack("<i4z d s2", string.pack("<i4z d s2", -5, "zero", 1.5, "counted")))
for _, code in utf8.codes(utf8.char(72, 228, 8364, 128512)) do add(code) end
add(utf8.len("häß") + utf8.offset("häß", 3) + utf8.codepoint("ß"))

local Vector = {}
Vector.__index = Vector
local function vector(x) return setmetatable({x = x}, Vector) end
Vector.__add = function(a, b) return vector(a.x + b.x) end
Vector.__eq = function(a, b) return a.x == b.x end
Vector.__lt = function(a, b) return a.x < b.x end
Vector.__le = function(a, b) return a.x <= b.x end
Vector.__len = function(a) return a.x end
Vector.__call = function(a, ...) return select("#", ...) + a.x end
Vector.__concat = function() return "joined" end
Vector.__tostring = function(a) return "vector " .. a.x end
Vector.__close = add
for i = 1, 40 do
  local v <close> = vector(i) + vector(i % 3)
  add(v == vector(i)); add(v < vector(9)); add(v >= vector(9.5)); add(#v); add(v(1, 2)); add(v .. "s")
  add(i << 3 | i >> 1 ~ ~i & 0xff); add(i % -7 + i // 2.0 + 2 ^ i % 5.5); add("10" + i); add(i < 2.5 or 7.5 <= i)
end

local numbers = coroutine.wrap(function() for i = 1, 30 do pcall(coroutine.yield, i) end end)
for _ = 1, 30 do add(numbers()) end
local failing = coroutine.create(function() local none; return none.field end)
add(select(2, coroutine.resume(failing))); add(coroutine.status(failing)); add(debug.traceback(failing))
coroutine.close(failing)
for _, source in ipairs {"return 1 +", "x = 'a\\z  \\u{48}\\x41\\65' .. {}", "goto nowhere", "return #5", "return 1 < 'a'",
    "local a <const> = 3; for i = 1, 10, a do if i > 4 then break end end return [==[long]==], 0x1p4, -a",
    "local n = 0; repeat n = n + 1; ::again:: while n % 3 ~= 0 and not false do n = n + 1 end until n > 20 return n",
    "local t = {1, 2, f = function(self, ...) return ... end, [3.5] = 1}; return t:f(t[1] or 2, t.g and 1), math.abs()"} do
  local chunk, problem = load(source, "=chunk")
  add(chunk and select(2, xpcall(load(string.dump(chunk), "=dumped", "b"), debug.traceback)) or problem)
end

local map = {}
for i = 1, 200 do map[i * 7 % 101] = i; map["key" .. i] = {i}; map[i + 0.5] = true end
for key in pairs(map) do add(key) end
for i = 1, 30 do table.insert(words, i, "new"); add(table.remove(words)) end
add(table.unpack(table.move(table.pack(1, 2, 3), 1, 3, 2)))
add(math.floor(2.5) + math.max(1, 2.5) + math.fmod(7, 3) + math.tointeger(3.0) + math.sqrt(2) + tonumber("z", 36))
debug.sethook(function() add(debug.getinfo(2, "nSlf").currentline) end, "crl", 50)
fib(4)
debug.sethook()
add(debug.getlocal(1, 1))

setmetatable({}, {__gc = function() add("finalised") end})
local weak = setmetatable({{}, key = {}}, {__mode = "v"})
map, words = nil, nil
collectgarbage()
collectgarbage("generational")
for i = 1, 5 do weak[i] = {text:sub(i)}; collectgarbage("step") end
collectgarbage("incremental")
io.write(total, "\n")
