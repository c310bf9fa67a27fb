-- The records of a zip archive, zip64 too. zlib, below the open file, inflates, deflates and sums the members.
local file = require "tycho.io.file"

local check, refuse = file.check, file.refuse

-- Each record starts with its signature. An "x" stands for a byte that is not read, and written as 0.
local LOCAL, LOCAL_FORMAT = "PK\3\4", "<c4 I2 I2 I2 xx I2 I4 I4 I4 I2 I2"
local CENTRAL, CENTRAL_FORMAT = "PK\1\2", "<c4 I2 I2 I2 I2 xx I2 I4 I4 I4 I2 I2 I2 xxxx I4 I4"
local END, END_FORMAT = "PK\5\6", "<c4 xxxx I2 I2 I4 I4 xx"
local LOCATOR, LOCATOR_FORMAT = "PK\6\7", "<c4 xxxx i8 I4"
local END64, END64_FORMAT = "PK\6\6", "<c4 i8 I2 I2 xxxx xxxx i8 i8 i8 i8"

local MAX16, MAX32 = 0xFFFF, 0xFFFFFFFF -- as a value: see the zip64 record
local MAX_DIRECTORY_BYTES = 100 * 1000 * 1000
local ZIP64_FIELD, ZIP64_VERSION, MADE_ON_UNIX, PERMISSIONS = 1, 45, 3 << 8, tonumber("100644", 8) << 16
local ENCRYPTED, UTF8_NAME = 1, 1 << 11
local STORED, DEFLATED = 0, 8
local CODINGS = { [STORED] = "stored", [DEFLATED] = "deflated" }
local FIRST_DATE = 1 << 5 | 1 -- 1 January 1980, so that equal tensors give equal files

local zip = {}

---@class tycho.io.Member
---@field name string
---@field method integer
---@field crc integer
---@field size integer
---@field stored_size integer
---@field offset integer of its local record

---@param input tycho.io.Input
---@param offset integer
---@param bytes integer
---@return string
local function read_at(input, offset, bytes)
  check(input:seek(offset, bytes))
  return (check(input:read(bytes)))
end

---@param text string
---@param at integer
---@param signature string
---@param format string
---@return any ... the fields after the signature, then the position after the record
local function unpack_record(text, at, signature, format)
  if text:sub(at, at + 3) ~= signature or at + format:packsize() - 1 > #text then
    refuse "the file is damaged: a zip record is not where the directory says"
  end
  return select(2, format:unpack(text, at))
end

---@param input tycho.io.Input
---@return string directory
---@return integer count of its members
local function read_directory(input)
  local end_bytes, locator_bytes = END_FORMAT:packsize(), LOCATOR_FORMAT:packsize()
  local tail_bytes = math.min(input:size(), locator_bytes + end_bytes + MAX16)
  local tail = read_at(input, input:size() - tail_bytes, tail_bytes)
  local at = #tail >= end_bytes and tail:sub(1, #tail - end_bytes + #END):match("^.*()" .. END)
  if not at then refuse "the file is truncated: it lacks the directory that ends a zip archive" end
  local _, count, bytes, offset = unpack_record(tail, at, END, END_FORMAT)
  if at > locator_bytes and tail:sub(at - locator_bytes, at - locator_bytes + 3) == LOCATOR then
    local record_at = unpack_record(tail, at - locator_bytes, LOCATOR, LOCATOR_FORMAT)
    local record = read_at(input, record_at, END64_FORMAT:packsize())
    count, bytes, offset = select(5, unpack_record(record, 1, END64, END64_FORMAT))
  end
  if bytes > MAX_DIRECTORY_BYTES then refuse("expected a zip directory of at most 100 MB, got %d bytes", bytes) end
  return read_at(input, offset, bytes), count
end

---Takes the numbers that need 64 bits from the member's extra fields.
---@param member tycho.io.Member
---@param extra string
local function apply_zip64(member, extra)
  local at = 1
  while at + 3 <= #extra do
    local kind, bytes, body = ("<I2 I2"):unpack(extra, at)
    at = body + bytes
    for _, key in ipairs { "size", "stored_size", "offset" } do
      if kind == ZIP64_FIELD and member[key] == MAX32 and body + 7 <= math.min(at - 1, #extra) then
        member[key], body = ("<i8"):unpack(extra, body)
      end
    end
  end
end

---What the directory lists.
---@param input tycho.io.Input
---@return tycho.io.Member[]
function zip.members(input)
  local start = read_at(input, 0, math.min(input:size(), #LOCAL))
  if start ~= LOCAL and start ~= END then
    refuse("expected a zip archive, got %s", start == "\x93NUM" and "an npy file, which read_npy reads"
      or #start < #LOCAL and "a truncated file" or "another format")
  end
  local directory, count = read_directory(input)
  local members, at, room = {}, 1, input:size()
  while at <= #directory do
    local _, _, flags, method, _, crc, stored_size, size, name_bytes, extra_bytes, comment_bytes, _, offset, name_at =
      unpack_record(directory, at, CENTRAL, CENTRAL_FORMAT)
    local extra_at = name_at + name_bytes
    local name = directory:sub(name_at, extra_at - 1)
    local member = { name = name, method = method, crc = crc, size = size, stored_size = stored_size, offset = offset }
    apply_zip64(member, directory:sub(extra_at, extra_at + extra_bytes - 1))
    if flags & ENCRYPTED ~= 0 then refuse("'%s' is encrypted", name) end
    if not CODINGS[method] then refuse("'%s': expected it stored or deflated, got the zip method %d", name, method) end
    -- Members that share their bytes could make a small file fill memory.
    if member.stored_size < 0 or member.stored_size > room then
      refuse "the file is damaged: its members take more bytes than it has"
    end
    room, at = room - member.stored_size, extra_at + extra_bytes + comment_bytes
    members[#members + 1] = member
  end
  if #members & MAX16 ~= count & MAX16 then -- without zip64 records, a count may have wrapped around
    refuse("the file is damaged: its directory should list %d members, and lists %d", count, #members)
  end
  return members
end

---Returns what `fn` returns for the input, whose range is the member. It must read all of that.
---@generic T
---@param input tycho.io.Input
---@param member tycho.io.Member
---@param fn fun(input: tycho.io.Input, size: integer): T
---@return T
function zip.read(input, member, fn)
  local record = read_at(input, member.offset, LOCAL_FORMAT:packsize())
  local name_bytes, extra_bytes = select(8, unpack_record(record, 1, LOCAL, LOCAL_FORMAT))
  if read_at(input, member.offset + #record, name_bytes) ~= member.name then
    refuse "the file is damaged: the member has another name than the directory says"
  end
  check(input:seek(member.offset + #record + name_bytes + extra_bytes, member.stored_size, CODINGS[member.method]))
  local result = fn(input, member.size)
  if check(input:read(1)) ~= "" or input:crc() ~= member.crc then
    refuse "the file is damaged: it fails its checksum"
  end
  return result
end

---Sizes always go in the zip64 field, so the record's length is known before they are.
---@param member tycho.io.Member
---@return string
local function local_record(member)
  local extra = ("<I2 s2"):pack(ZIP64_FIELD, ("<i8 i8"):pack(member.size, member.stored_size))
  return LOCAL_FORMAT:pack(LOCAL, ZIP64_VERSION, UTF8_NAME, member.method, FIRST_DATE, member.crc, MAX32, MAX32,
    #member.name, #extra) .. member.name .. extra
end

---@param member tycho.io.Member
---@return string
local function central_record(member)
  local extra = ("<I2 s2"):pack(ZIP64_FIELD, ("<i8 i8 i8"):pack(member.size, member.stored_size, member.offset))
  return CENTRAL_FORMAT:pack(CENTRAL, MADE_ON_UNIX | ZIP64_VERSION, ZIP64_VERSION, UTF8_NAME, member.method, FIRST_DATE,
    member.crc, MAX32, MAX32, #member.name, #extra, 0, PERMISSIONS, MAX32) .. member.name .. extra
end

---Writes an archive.
---@param output tycho.io.Output
---@param names string[]
---@param deflated boolean
---@param fn fun(position: integer): integer writes the member of that name, and returns its size
function zip.write(output, names, deflated, fn)
  local directory = {}
  for i, name in ipairs(names) do
    if #name > MAX16 then refuse("expected a name of at most %d bytes, got %d", MAX16, #name) end
    local member = { name = name, method = deflated and DEFLATED or STORED, crc = 0, size = 0, stored_size = 0,
      offset = output:size() }
    check(output:write(local_record(member)))
    local start = output:size()
    check(output:begin_member(deflated))
    member.size = fn(i)
    check(output:end_member())
    member.crc, member.stored_size = output:crc(), output:size() - start
    check(output:patch(member.offset, local_record(member)))
    directory[i] = central_record(member)
  end

  local count, offset = #names, output:size()
  check(output:write(table.concat(directory)))
  local bytes = output:size() - offset
  if count >= MAX16 or output:size() >= MAX32 then
    local rest = END64_FORMAT:packsize() - 12 -- after the signature and this number
    check(output:write(END64_FORMAT:pack(END64, rest, ZIP64_VERSION, ZIP64_VERSION, count, count, bytes, offset)
      .. LOCATOR_FORMAT:pack(LOCATOR, offset + bytes, 1)))
  end
  count = math.min(count, MAX16)
  check(output:write(END_FORMAT:pack(END, count, count, math.min(bytes, MAX32), math.min(offset, MAX32))))
end

return zip
