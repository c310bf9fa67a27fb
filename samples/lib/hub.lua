-- Finds a model's files: in a folder, or on Hugging Face, from where each is downloaded once into a cache.
local files = require "lib.files"
local raise = require("lib.command").raise

local NO_SUCH_PROGRAM = 127

local hub = {}

---@param name string
---@return string? value nil if it is unset or empty
local function setting(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@return string
local function cache_folder()
  local home = setting "HOME"
  local root = setting "XDG_CACHE_HOME" or home and home .. "/.cache"
    or raise "there is no place for the cache: set XDG_CACHE_HOME or HOME"
  return root .. "/tycho/models"
end

---A proxy or a login portal may answer any address with a page, which must not enter the cache.
---@param path string
---@return boolean
local function is_web_page(path)
  local file <close> = assert(io.open(path, "rb"))
  local start = (file:read(64) or ""):lower()
  return (start:find "^%s*<!doctype" or start:find "^%s*<html") ~= nil
end

---@param model string
---@param file string
---@param path string
local function download(model, file, path)
  local endpoint = (setting "HF_ENDPOINT" or "https://huggingface.co"):gsub("/+$", "")
  io.stderr:write(("downloading %s of %s to %s\n"):format(file, model, path))
  files.create(path, function(partial)
    local status, output = files.execute("curl", "--fail", "--location", "--globoff", "--silent", "--show-error",
      "--connect-timeout", "60", "--speed-time", "300", "--output", partial,
      "--url", ("%s/%s/resolve/main/%s"):format(endpoint, model, file))
    if status == NO_SUCH_PROGRAM then raise "downloading needs curl: install it, or name a folder with the model" end
    if status ~= 0 then
      raise("'%s' is no folder, and downloading its %s from Hugging Face failed: %s", model, file,
        output ~= "" and output or "curl was stopped")
    end
    if is_web_page(partial) then raise("%s sent a web page instead of the %s of %s", endpoint, file, model) end
  end)
end

---@param model string
---@return boolean
function hub.is_folder(model) return files.exists(model .. "/.") end

---The path of one file of a model.
---@param model string a folder, or else a name such as "openai-community/gpt2"
---@param file string
---@return string
function hub.file(model, file)
  if hub.is_folder(model) then
    local path = model .. "/" .. file
    return files.exists(path) and path or raise("the folder '%s' has no readable %s", model, file)
  end
  if not model:find "^%w[%w._-]*/%w[%w._-]*$" then
    raise("'%s' is neither a folder nor the name of a model, which has the form OWNER/NAME", model)
  end
  local folder = cache_folder() .. "/" .. model
  local path = folder .. "/" .. file
  if not files.exists(path) then
    files.make_folder(folder)
    download(model, file, path)
  end
  return path
end

return hub
