#include "cuda/cache.h"

#include "io/input.h"
#include "io/output.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void ty_cache_key_add(ty_cache_key *self, const void *data, size_t bytes) {
  self->crc = (uint32_t)crc32_z(self->crc, data, bytes);
  for (size_t i = 0; i < bytes; i++) {
    self->product = (self->product + ((const uint8_t *)data)[i] + 1) * UINT64_C(0x9E3779B97F4A7C15);
    self->product ^= self->product >> 32;
  }
}

static bool path_of(char out[PATH_MAX], ty_cache_key key) {
  static const char *const places[][2] = {{"TYCHO_CACHE", ""}, {"XDG_CACHE_HOME", "/tycho"}, {"HOME", "/.cache/tycho"}};
  for (int i = 0; i < TY_COUNT(places); i++) {
    const char *root = getenv(places[i][0]);
    if (root && *root)
      return snprintf(out, PATH_MAX, "%s%s/kernels/%016" PRIx64 "%08" PRIx32, root, places[i][1], key.product,
                      key.crc) < PATH_MAX;
  }
  return false;
}

/* A file is its data and then their CRC-32. */
static uint32_t crc_of(const char *data, size_t bytes) { return (uint32_t)crc32_z(0, (const Bytef *)data, bytes); }

char *ty_cache_read(ty_cache_key key) {
  char path[PATH_MAX], *data = NULL;
  ty_infile file = {0};
  uint32_t crc = 0;
  size_t size = 0;
  if (path_of(path, key) && ty_infile_open(&file, path) == TY_OK && file.size > (int64_t)sizeof crc) {
    size = file.size - sizeof crc;
    data = malloc(size);
  }
  bool whole = data && ty_infile_read(&file, data, size, "kernel") == TY_OK &&
               ty_infile_read(&file, &crc, sizeof crc, "sum") == TY_OK && crc == crc_of(data, size);
  ty_infile_close(&file);
  if (whole) return data;
  free(data);
  return NULL;
}

void ty_cache_write(ty_cache_key key, const char *data, size_t bytes) {
  char path[PATH_MAX];
  if (!path_of(path, key)) return;
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, 0700);
    *slash = '/';
  }
  ty_outfile file = {0};
  uint32_t crc = crc_of(data, bytes);
  if (ty_outfile_open(&file, path) == TY_OK && ty_outfile_write(&file, data, bytes) == TY_OK &&
      ty_outfile_write(&file, &crc, sizeof crc) == TY_OK)
    (void)ty_outfile_commit(&file);
  ty_outfile_close(&file);
}
