// Device and pinned memory, and copies. Each device has a region of addresses, and pinned memory has the last.
#include "driver.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <sys/mman.h>

namespace sim {
namespace {

constexpr size_t region_bytes = 128ul << 30;
constexpr size_t gap_bytes = 16 * page_bytes; // after each allocation, so that an overrun lands in no other

struct Allocation {
  size_t bytes;
  int device;     // whose context made it
  unsigned flags; // of pinned memory
};

auto &allocations = *new std::map<uintptr_t, Allocation>; // never destroyed: finalizers free memory at exit
Region regions[max_devices + 1];
size_t cursors[max_devices + 1];
Range device_addresses;
int protection_key, open_depth;

int pinned() { return settings.devices; }
size_t whole_pages(size_t bytes) { return (bytes + page_bytes - 1) / page_bytes * page_bytes; }
void *pointer(uintptr_t address) { return reinterpret_cast<void *>(address); }
uintptr_t address_of(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void *reserve(size_t bytes) {
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, "cannot reserve addresses", CUDA_ERROR_OUT_OF_MEMORY);
  madvise(start, bytes, MADV_DONTDUMP);
  return start;
}

// The last allocation that starts at or before the address.
auto preceding(uintptr_t address) {
  auto next = allocations.upper_bound(address);
  return next == allocations.begin() ? allocations.end() : std::prev(next);
}

const Allocation *find(int region, uintptr_t address, size_t bytes) {
  auto found = preceding(address);
  if (found == allocations.end() || !regions[region].range.holds(address, 1)) return nullptr;
  return Range{found->first, found->second.bytes}.holds(address, bytes) ? &found->second : nullptr;
}

// Takes the next free addresses, so that freed ones stay invalid for as long as possible.
uintptr_t place(int region, size_t span) {
  uintptr_t base = regions[region].range.start;
  for (size_t offset : {cursors[region], size_t{0}}) {
    offset += gap_bytes;
    while (offset + span <= region_bytes) {
      auto last = preceding(base + offset + span - 1);
      uintptr_t end = last == allocations.end() ? 0 : last->first + whole_pages(last->second.bytes) + gap_bytes;
      if (end <= base + offset) {
        cursors[region] = offset + span - gap_bytes;
        return base + offset;
      }
      offset = end - base;
    }
  }
  throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
}

uint16_t *live_bytes_at(int region, uintptr_t address) {
  return regions[region].live_bytes + (address - regions[region].range.start) / page_bytes;
}

uintptr_t allocate(int region, Allocation allocation) {
  require(allocation.bytes > 0, "cannot allocate 0 bytes");
  uintptr_t start = place(region, whole_pages(allocation.bytes) + gap_bytes);
  allocations[start] = allocation;
  uint16_t *live = live_bytes_at(region, start);
  for (size_t done = 0; done < allocation.bytes; done += page_bytes)
    *live++ = std::min(page_bytes, allocation.bytes - done);
  OpenDeviceMemory open;
  fill_with_garbage({start, allocation.bytes});
  return start;
}

Allocation allocation_at(Range region, uintptr_t start) {
  if (!region.holds(start, 1) || !allocations.count(start))
    throw Refusal{CUDA_ERROR_INVALID_VALUE, "expected the start of an allocation, got " + describe_address(start)};
  return allocations[start];
}

void release(int region, uintptr_t start) {
  size_t bytes = whole_pages(allocations[start].bytes);
  allocations.erase(start);
  std::fill_n(live_bytes_at(region, start), bytes / page_bytes, 0);
  madvise(pointer(start), bytes, MADV_DONTNEED);
}

// One end of a copy.
struct Place {
  int region; // -1 for pageable memory
  uintptr_t address;

  void check(size_t bytes, CUresult code) const {
    if (region < 0 ? !is_device_address(address) : find(region, address, bytes) != nullptr) return;
    std::string where = region < 0 || region == pinned() ? "host memory" : format("device %d", region);
    throw Refusal{code,
                  format("expected %zu bytes of %s, got %s", bytes, where.c_str(), describe_address(address).c_str())};
  }
};

Place on_host(const void *start) {
  return {regions[pinned()].range.holds(address_of(start), 1) ? pinned() : -1, address_of(start)};
}

void copy(Place to, Place from, size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  to.check(bytes, CUDA_ERROR_INVALID_VALUE);
  from.check(bytes, CUDA_ERROR_INVALID_VALUE);
  require(to.address + bytes <= from.address || from.address + bytes <= to.address, "the two ranges overlap");
  // The driver stages pageable memory before it returns, and reads pinned memory only when the copy's turn comes.
  std::string staged = from.region < 0 ? std::string(static_cast<char *>(pointer(from.address)), bytes) : "";
  submit(stream, [to, from, bytes, staged = std::move(staged)] {
    to.check(bytes, CUDA_ERROR_ILLEGAL_ADDRESS);
    from.check(bytes, CUDA_ERROR_ILLEGAL_ADDRESS);
    memcpy(pointer(to.address), from.region < 0 ? staged.data() : pointer(from.address), bytes);
  });
}

} // namespace

void reserve_memory() {
  uintptr_t start = address_of(reserve((settings.devices + 1) * region_bytes));
  for (int i = 0; i <= settings.devices; i++) {
    void *table = reserve(region_bytes / page_bytes * sizeof(uint16_t));
    regions[i] = {{start + i * region_bytes, region_bytes}, static_cast<uint16_t *>(table)};
  }
  device_addresses = {start, settings.devices * region_bytes};
  protection_key = pkey_alloc(0, 0);
  if (protection_key >= 0)
    pkey_mprotect(pointer(start), device_addresses.bytes, PROT_READ | PROT_WRITE, protection_key);
  set_device_memory_open(false);
}

// A protection key takes one instruction and binds one thread. Without one, every resident page has to be visited.
void set_device_memory_open(bool open) {
  if (protection_key >= 0)
    pkey_set(protection_key, open ? 0 : PKEY_DISABLE_ACCESS);
  else
    mprotect(pointer(device_addresses.start), device_addresses.bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

OpenDeviceMemory::OpenDeviceMemory() {
  if (open_depth++ == 0) set_device_memory_open(true);
}

OpenDeviceMemory::~OpenDeviceMemory() {
  if (--open_depth == 0) set_device_memory_open(false);
}

const Region &region_of(int device) { return regions[device]; }

bool is_device_address(uintptr_t address) { return device_addresses.holds(address, 1); }

bool is_allocated(int device, uintptr_t address, size_t bytes) { return find(device, address, bytes); }

bool is_mapped_host_memory(int device, uintptr_t address, size_t bytes) {
  const Allocation *found = find(pinned(), address, bytes);
  return found && found->flags & CU_MEMHOSTALLOC_DEVICEMAP &&
         (found->device == device || found->flags & CU_MEMHOSTALLOC_PORTABLE);
}

bool is_device_memory(const void *start, size_t bytes) {
  std::lock_guard<std::recursive_mutex> guard(driver_lock);
  return bytes == 0 || (current_device() >= 0 && is_allocated(current_device(), address_of(start), bytes));
}

std::string describe_address(uintptr_t address) {
  size_t region = (address - device_addresses.start) / region_bytes;
  if (region > size_t(pinned())) return format("%#lx, which is neither device nor pinned memory", address);
  std::string owner = region == size_t(pinned()) ? "pinned memory" : format("device %zu", region);
  auto found = preceding(address + gap_bytes / 2);
  if (found == allocations.end() || address > found->first + found->second.bytes + gap_bytes)
    return format("%#lx, in %s but freed or never allocated", address, owner.c_str());
  return format("offset %ld of an allocation of %zu bytes in %s", long(address - found->first), found->second.bytes,
                owner.c_str());
}

void fill_with_garbage(Range range) { memset(pointer(range.start), 0xff, range.bytes); }

} // namespace sim

using namespace sim;

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  return api([&] { *free = settings.memory - current().bytes_used, *total = settings.memory; });
}

CUresult cuMemAlloc(CUdeviceptr *start, size_t bytes) {
  return api([&] {
    Context &context = current();
    require(bytes <= settings.memory - context.bytes_used, "", CUDA_ERROR_OUT_OF_MEMORY);
    *start = allocate(context.device, {bytes, context.device});
    context.bytes_used += bytes;
  });
}

// Like the real one, it first waits for the device.
CUresult cuMemFree(CUdeviceptr start) {
  return api([&] {
    Context &context = current();
    if (!start) return;
    size_t bytes = allocation_at(regions[context.device].range, start).bytes;
    finish_device(context.device);
    release(usable(&context).device, start);
    context.bytes_used -= bytes;
  });
}

CUresult cuMemHostAlloc(void **start, size_t bytes, unsigned flags) {
  return api([&] {
    int device = current().device;
    require(!(flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)),
            "unknown flags");
    require(bytes <= 16ul << 30, "", CUDA_ERROR_OUT_OF_MEMORY);
    *start = pointer(allocate(pinned(), {bytes, device, flags}));
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *start, unsigned flags) {
  return api([&] {
    require(flags == 0, "the flags must be 0");
    require(is_mapped_host_memory(current().device, address_of(start), 1), "the memory is not mapped for this device");
    *address = address_of(start);
  });
}

// Waits only for the device whose context allocated the memory.
CUresult cuMemFreeHost(void *start) {
  return api([&] {
    current();
    if (!start) return;
    finish_device(allocation_at(regions[pinned()].range, address_of(start)).device);
    release(pinned(), address_of(start));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return api([&] { copy({current().device, to}, on_host(from), bytes, stream); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return api([&] { copy(on_host(to), {current().device, from}, bytes, stream); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return api([&] { copy({current().device, to}, {current().device, from}, bytes, stream); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  return api([&] { copy({usable(to_context).device, to}, {usable(from_context).device, from}, bytes, stream); });
}

CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t bytes, CUstream stream) {
  return api([&] {
    Place to = {current().device, start};
    if (bytes == 0) return;
    to.check(bytes, CUDA_ERROR_INVALID_VALUE);
    submit(stream, [=] { memset(pointer(start), value, bytes); });
  });
}
