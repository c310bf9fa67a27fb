-- GPT-2's tokeniser: it cuts a text into words, and merges the bytes of each word, pair by pair, into tokens.
local files = require "lib.files"
local heap = require "lib.heap"
local raise = require("lib.command").raise
local ranges = require "lib.unicode_ranges"
local tycho = require "tycho"

local END_OF_TEXT = "<|endoftext|>"
local PLACES = 1 << 32 -- more than a word has bytes

-- Lua's patterns know only ASCII, so words are found in a copy of the text in which each other character has become as
-- many stand-ins of its class as it has bytes.
local STAND_INS = { letter = "a", number = "0", space = "\t" }
local WORDS = { "^'[stmd]", "^'[rv]e", "^'ll", "^ ?[A-Za-z]+", "^ ?[0-9]+", "^ ?[^A-Za-z0-9\t-\r ]+" }

local classes = {}
for class, text in pairs(ranges) do
  for first, last in text:gmatch "(%x+)%-?(%x*)" do
    table.insert(classes, { tonumber(first, 16), tonumber(last == "" and first or last, 16), STAND_INS[class] })
  end
end

local stand_ins = setmetatable({}, {
  __index = function(known, character)
    local code, stand_in = utf8.codepoint(character), "."
    for _, range in ipairs(classes) do
      if code >= range[1] and code <= range[2] then stand_in = range[3] end
    end
    known[character] = stand_in:rep(#character)
    return known[character]
  end,
})

---Iterates over the words of a text. A word takes the space before it along.
---@param text string
---@return fun(): string?
local function words_of(text)
  local plain, start = text:gsub("[\xC2-\xF4][\x80-\xBF]+", stand_ins), 1
  return function()
    if start > #text then return nil end
    local stop
    for _, pattern in ipairs(WORDS) do stop = stop or select(2, plain:find(pattern, start)) end
    if not stop then -- white space, which leaves its last character to the next word, if it has several
      stop = select(2, plain:find("^[\t-\r ]+", start))
      local last = utf8.offset(text, 0, stop)
      if stop < #text and last > start then stop = last - 1 end
    end
    local word = text:sub(start, stop)
    start = stop + 1
    return word
  end
end

-- The files spell each byte as a visible character: itself, or else the next free one from U+0100.
local LETTER_OF, BYTE_OF = {}, {}
local free = 0x100
for byte = 0, 255 do
  local code = byte
  if byte <= 0x20 or byte >= 0x7F and byte <= 0xA0 or byte == 0xAD then code, free = free, free + 1 end
  LETTER_OF[byte], BYTE_OF[utf8.char(code)] = utf8.char(code), string.char(byte)
end

---Its ids are positions: those of the vocabulary's file, plus 1.
---@class samples.Tokenizer
---@field end_of_text integer
---@field tokens string[] the spelling of each id
---@field private ids table<string, integer>
---@field private ranks table<string, integer> for each pair that merges, as "left right", its turn
---@field private known table<string, integer[]> the words that have been merged
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---@param vocabulary_path string of vocab.json
---@param merges_path string of merges.txt
---@return samples.Tokenizer
function Tokenizer.load(vocabulary_path, merges_path)
  local ids, tokens, ranks = {}, {}, {}
  for token, id in pairs(tycho.io.read_json(vocabulary_path)) do
    if math.type(id) ~= "integer" then raise("%s: expected an integer for the token '%s'", vocabulary_path, token) end
    ids[token], tokens[id + 1] = id + 1, token
  end
  local function id_of(token) return ids[token] or raise("%s: the token '%s' is missing", vocabulary_path, token) end
  for byte = 0, 255 do id_of(LETTER_OF[byte]) end
  local rank = 0
  for line in files.read(merges_path):gsub("^#version[^\n]*", ""):gmatch "[^\r\n]+" do
    local left, right = line:match "^([^ ]+) ([^ ]+)$"
    if not left then raise("%s: expected two tokens a line, got '%s'", merges_path, line) end
    id_of(left .. right)
    rank = rank + 1
    ranks[line] = rank
  end
  return setmetatable({ ids = ids, tokens = tokens, ranks = ranks, known = {}, end_of_text = id_of(END_OF_TEXT) },
    Tokenizer)
end

---Merges the pair with the earliest turn, the leftmost of equals, until none is left.
---@private
---@param word string
---@return integer[]
function Tokenizer:merge(word)
  local parts, previous, pairs_by_turn = {}, {}, {} -- a part is kept at the place of its first byte
  local function after(place) return place + utf8.len(parts[place]) end
  local function key_at(place)
    local right = parts[place] and parts[after(place)]
    local rank = right and self.ranks[parts[place] .. " " .. right]
    return rank and rank * PLACES + place
  end
  local function offer(place)
    local key = key_at(place)
    if key then heap.push(pairs_by_turn, key) end
  end
  for place = 1, #word do
    parts[place], previous[place] = LETTER_OF[word:byte(place)], place - 1
    offer(place - 1)
  end
  while pairs_by_turn[1] do
    local key = heap.pop(pairs_by_turn)
    local place = key % PLACES
    if key_at(place) == key then -- or else one of the two has merged since
      local right = after(place)
      parts[place], parts[right] = parts[place] .. parts[right], false
      previous[after(place)] = place
      offer(previous[place])
      offer(place)
    end
  end
  local ids = {}
  for place = 1, #word do ids[#ids + 1] = self.ids[parts[place]] end
  return ids
end

---@param text string in UTF-8; "<|endoftext|>" in it is that token
---@return integer[]
function Tokenizer:encode(text)
  local valid, place = utf8.len(text)
  if not valid then raise("the text is not UTF-8: see byte %d", place) end
  local ids = {}
  for document in (text .. END_OF_TEXT):gmatch("(.-)" .. END_OF_TEXT) do
    for word in words_of(document) do
      self.known[word] = self.known[word] or self:merge(word)
      table.move(self.known[word], 1, #self.known[word], #ids + 1, ids)
    end
    ids[#ids + 1] = self.end_of_text
  end
  ids[#ids] = nil
  return ids
end

---The bytes of one token, which may be a part of a character. An id that the vocabulary lacks has none.
---@param id integer
---@return string
function Tokenizer:decode(id) return ((self.tokens[id] or ""):gsub(utf8.charpattern, BYTE_OF)) end

return Tokenizer
