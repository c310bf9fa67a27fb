/* A line hook that notes which lines of Lua have run. Each source has a file with a byte for each line, which all
   processes map, so one that is killed has counted too. Coroutines inherit the hook from the thread that makes them. */
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <lauxlib.h>

enum { MOST_LINES = 4096, MOST_CHUNKS = 8192, GUESSES = 65521 };

typedef struct {
  char *name;  /* of the chunk */
  size_t size; /* of the name */
  char *ran;   /* NULL for a file outside the sources */
} chunk;

static char sources[PATH_MAX], counts[PATH_MAX];
static chunk chunks[MOST_CHUNKS];
static int chunk_count;

/* The file for "tycho/nn/init.lua" is called "tycho+nn+init.lua". */
static char *map_lines(const char *source) {
  char real[PATH_MAX], path[2 * PATH_MAX];
  if (!realpath(source, real) || strncmp(real, sources, strlen(sources)) != 0) return NULL;
  char *name = real + strlen(sources) + 1;
  for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/')) *slash = '+';
  snprintf(path, sizeof path, "%s/%s", counts, name);
  int file = open(path, O_RDWR | O_CREAT, 0666);
  if (file < 0) return NULL;
  void *ran = MAP_FAILED;
  if (lseek(file, 0, SEEK_END) == MOST_LINES || ftruncate(file, MOST_LINES) == 0)
    ran = mmap(NULL, MOST_LINES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return ran == MAP_FAILED ? NULL : ran;
}

static bool is_for(const chunk *self, const lua_Debug *frame) {
  return self->size == frame->srclen && memcmp(self->name, frame->source, self->size) == 0;
}

static const chunk *find_chunk(const lua_Debug *frame) {
  for (int i = 0; i < chunk_count; i++)
    if (is_for(&chunks[i], frame)) return &chunks[i];
  char *name = chunk_count < MOST_CHUNKS ? strdup(frame->source) : NULL;
  if (!name) return NULL;
  chunks[chunk_count] = (chunk){name, frame->srclen, map_lines(name + 1)};
  return &chunks[chunk_count++];
}

/* The name's address finds a guess, which its text must confirm, since the collector reuses addresses. */
static void note_line(lua_State *L, lua_Debug *frame) {
  static const chunk *guesses[GUESSES];
  lua_getinfo(L, "S", frame);
  if (*frame->source != '@' || frame->currentline < 0 || frame->currentline >= MOST_LINES) return;
  const chunk **guess = &guesses[(size_t)frame->source % GUESSES];
  if (!*guess || !is_for(*guess, frame)) *guess = find_chunk(frame);
  if (*guess && (*guess)->ran) (*guess)->ran[frame->currentline] = 1;
}

/* count_lines(sources, counts): two folders, the first by its real path. */
int count_lines(lua_State *L) {
  snprintf(sources, sizeof sources, "%s", luaL_checkstring(L, 1));
  snprintf(counts, sizeof counts, "%s", luaL_checkstring(L, 2));
  lua_sethook(L, note_line, LUA_MASKLINE, 0);
  return 0;
}
