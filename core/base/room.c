#include "base/room.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SURELY_FITS = 1 << 28 };

bool ty_exceeds_memory(double bytes) {
  return bytes > SURELY_FITS && bytes >= (double)sysconf(_SC_PAGESIZE) * (double)sysconf(_SC_PHYS_PAGES);
}

bool ty_has_room(double bytes) {
  if (!(bytes > SURELY_FITS)) return true;
  if (ty_exceeds_memory(bytes)) return false;
  void *range = mmap(NULL, (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return range != MAP_FAILED && munmap(range, (size_t)bytes) == 0;
}
