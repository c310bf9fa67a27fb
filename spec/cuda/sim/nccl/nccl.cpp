// A stand-in for NCCL. A collective runs in its turn on the stream, and the ranks exchange its data through files.
#include "sim.hpp"

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <unistd.h>
#include <vector>

using bytes = std::vector<char>;

struct ncclComm {
  std::string folder;
  int rank, ranks, device;
  long turn = 0;

  std::string path(int of) const { return folder + "/" + std::to_string(turn) + "-" + std::to_string(of); }

  void give(const void *data, size_t size) const {
    std::ofstream(path(rank) + ".part", std::ios::binary).write(static_cast<const char *>(data), size);
    std::filesystem::rename(path(rank) + ".part", path(rank));
  }

  // What each rank gives in this turn, which then ends.
  std::vector<bytes> take(size_t size) {
    std::vector<bytes> all(ranks, bytes(size));
    for (int other = 0; other < ranks; other++) {
      while (!std::filesystem::exists(path(other))) usleep(200);
      std::ifstream(path(other), std::ios::binary).read(all[other].data(), size);
    }
    turn++;
    return all;
  }

  ncclResult_t enqueue(CUstream stream, const void *from, size_t read, void *to, size_t written,
                       std::function<void(std::vector<bytes> &)> combine) {
    if (sim::current_device() != device || !sim::is_device_memory(from, read) || !sim::is_device_memory(to, written))
      return ncclInvalidArgument;
    // Streams here run only while the host waits for them, and the host may next wait for a rank that needs this data.
    if (sim::enqueue(stream, [=] { give(from, read); }) != CUDA_SUCCESS || cuStreamSynchronize(stream) != CUDA_SUCCESS)
      return ncclUnhandledCudaError;
    auto work = [=] {
      std::vector<bytes> all = take(read);
      combine(all);
    };
    return sim::enqueue(stream, work) == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
  }
};

namespace {

template <class T>
ncclResult_t all_reduce(const void *from, void *to, size_t count, ncclRedOp_t op, ncclComm_t comm, CUstream stream) {
  if (op != ncclSum && op != ncclProd && op != ncclMin && op != ncclMax) return ncclInvalidArgument;
  return comm->enqueue(stream, from, count * sizeof(T), to, count * sizeof(T), [=](std::vector<bytes> &all) {
    for (size_t i = 0; i < count; i++) {
      T a = reinterpret_cast<T *>(all[0].data())[i];
      for (size_t rank = 1; rank < all.size(); rank++) {
        T b = reinterpret_cast<T *>(all[rank].data())[i];
        a = op == ncclSum ? T(a + b) : op == ncclProd ? T(a * b) : op == ncclMin ? std::min(a, b) : std::max(a, b);
      }
      static_cast<T *>(to)[i] = a;
    }
  });
}

} // namespace

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "an error";
}

// The folder is left in TMPDIR.
ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  std::string pattern = std::filesystem::temp_directory_path() / "nccl.XXXXXX";
  if (pattern.size() >= sizeof id->internal) return ncclSystemError;
  return mkdtemp(strcpy(id->internal, pattern.c_str())) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= ranks || sim::current_device() < 0) return ncclInvalidArgument;
  ncclComm made = {id.internal, rank, ranks, sim::current_device()};
  made.give(&made.device, sizeof made.device);
  std::vector<bytes> devices = made.take(sizeof made.device);
  if (std::set<bytes>(devices.begin(), devices.end()).size() < devices.size()) return ncclInvalidUsage;
  *comm = new ncclComm(made);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  switch (type) {
  case ncclInt8: return all_reduce<int8_t>(from, to, count, op, comm, stream);
  case ncclUint8: return all_reduce<uint8_t>(from, to, count, op, comm, stream);
  case ncclInt32: return all_reduce<int32_t>(from, to, count, op, comm, stream);
  case ncclInt64: return all_reduce<int64_t>(from, to, count, op, comm, stream);
  case ncclFloat32: return all_reduce<float>(from, to, count, op, comm, stream);
  case ncclFloat64: return all_reduce<double>(from, to, count, op, comm, stream);
  default: return ncclInvalidArgument;
  }
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  if (type != ncclUint8 || root < 0 || root >= comm->ranks) return ncclInvalidArgument;
  return comm->enqueue(stream, from, count, to, count, [=](auto &all) { memcpy(to, all[root].data(), count); });
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return comm->enqueue(stream, from, count, to, count * comm->ranks, [=](auto &all) {
    for (size_t rank = 0; rank < all.size(); rank++)
      memcpy(static_cast<char *>(to) + rank * count, all[rank].data(), count);
  });
}
