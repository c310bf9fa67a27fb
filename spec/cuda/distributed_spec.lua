local jobs = require "spec.support.jobs"
local ranks = require "spec.support.ranks"
local tycho = require "tycho"

describe("two ranks", function()
  local has_mpi = tycho.distributed.is_available() and os.execute "command -v mpirun >/dev/null"

  for name, job in pairs(jobs) do
    it("with a GPU each use NCCL for " .. name, function()
      if not has_mpi or tycho.cuda.device_count() < 2 then return pending "this needs MPI and two GPUs" end
      assert.same({ out = "", err = "", status = 0 }, ranks(2, job, "cuda:%d"))
    end)

    it("on one GPU go through the host for " .. name, function()
      if not has_mpi then return pending "this needs MPI" end
      local result = ranks(2, job, "cuda:0")
      assert.equal(0, result.status, result.err)
      assert.matches("^[^\n]*go through the host[^\n]*\n$", result.err)
    end)
  end
end)
