/* An RGB picture for tycho.plot to draw on, with smooth edges. Pixel (0, 0) is the square from the top left corner
   to (1, 1), a colour is 0xRRGGBB, and whatever falls outside is left out. */
#include "binding.h"

#include "io/image.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CANVAS "tycho.plot.Canvas"
enum { CHANNELS = 3, MAX_SIDE = 1 << 14 };

typedef struct {
  int width, height;
  uint8_t *cover; /* for each pixel, how much of it the stroke that is being drawn hides */
  uint8_t pixels[];
} canvas;

typedef struct {
  double x, y;
} point;

/* The pixels from `first` up to `end` along one side. */
typedef struct {
  int first, end;
} range;

static double clamp(double value, double low, double high) { return value > low ? TY_MIN(value, high) : low; }

static range touched(double from, double to, int side) {
  return (range){(int)clamp(from, 0, side), (int)ceil(clamp(to, 0, side))};
}

static void blend(canvas *self, int x, int y, lua_Integer color, double share) {
  uint8_t *pixel = &self->pixels[((size_t)y * self->width + x) * CHANNELS];
  for (int c = 0; c < CHANNELS; c++)
    pixel[c] = (uint8_t)(pixel[c] + ((int)(color >> (16 - 8 * c) & 0xFF) - pixel[c]) * clamp(share, 0, 1) + 0.5);
}

static int check_side(lua_State *L, int index) {
  lua_Integer side = luaL_checkinteger(L, index);
  luaL_argcheck(L, side >= 1 && side <= MAX_SIDE, index, "out of range");
  return (int)side;
}

/* new_canvas(width, height) -> a white canvas */
static int new_canvas(lua_State *L) {
  int width = check_side(L, 1), height = check_side(L, 2);
  size_t area = (size_t)width * height;
  canvas *self = lua_newuserdatauv(L, sizeof *self + area * (CHANNELS + 1), 0);
  self->width = width;
  self->height = height;
  self->cover = self->pixels + area * CHANNELS;
  memset(self->pixels, 0xFF, area * CHANNELS);
  memset(self->cover, 0, area);
  luaL_setmetatable(L, CANVAS);
  return 1;
}

/* canvas:fill(left, top, right, bottom, color, opacity) */
static int fill(lua_State *L) {
  canvas *self = luaL_checkudata(L, 1, CANVAS);
  point low = {luaL_checknumber(L, 2), luaL_checknumber(L, 3)}, high = {luaL_checknumber(L, 4), luaL_checknumber(L, 5)};
  lua_Integer color = luaL_checkinteger(L, 6);
  double opacity = luaL_checknumber(L, 7);
  range columns = touched(low.x, high.x, self->width), rows = touched(low.y, high.y, self->height);
  for (int y = rows.first; y < rows.end; y++)
    for (int x = columns.first; x < columns.end; x++)
      blend(self, x, y, color,
            opacity * (fmin(high.x, x + 1) - fmax(low.x, x)) * (fmin(high.y, y + 1) - fmax(low.y, y)));
  return 0;
}

/* Covers what lies within `reach` of a segment, fading out over the last pixel. */
static void cover_segment(canvas *self, point a, point b, double reach) {
  point along = {b.x - a.x, b.y - a.y};
  double squared = along.x * along.x + along.y * along.y;
  range rows = touched(fmin(a.y, b.y) - reach, fmax(a.y, b.y) + reach, self->height);
  for (int y = rows.first; y < rows.end; y++) {
    double down = y + 0.5 - a.y;
    double enters = along.y != 0 ? along.x * clamp((down - reach) / along.y, 0, 1) : 0;
    double leaves = along.y != 0 ? along.x * clamp((down + reach) / along.y, 0, 1) : along.x;
    range columns = touched(a.x + TY_MIN(enters, leaves) - reach, a.x + TY_MAX(enters, leaves) + reach, self->width);
    for (int x = columns.first; x < columns.end; x++) {
      uint8_t *cover = &self->cover[(size_t)y * self->width + x];
      if (*cover == 0xFF) continue;
      double across = x + 0.5 - a.x;
      double nearest = squared > 0 ? clamp((across * along.x + down * along.y) / squared, 0, 1) : 0;
      point off = {across - nearest * along.x, down - nearest * along.y};
      uint8_t hidden = (uint8_t)(0xFF * clamp(reach - sqrt(off.x * off.x + off.y * off.y), 0, 1));
      *cover = TY_MAX(*cover, hidden);
    }
  }
}

/* Point `at`, from 0, of the path on top of the stack. */
static point point_of(lua_State *L, lua_Integer at) {
  lua_rawgeti(L, -1, 2 * at + 1);
  lua_rawgeti(L, -2, 2 * at + 2);
  point read = {lua_tonumber(L, -2), lua_tonumber(L, -1)};
  lua_pop(L, 2);
  return read;
}

/* canvas:stroke(paths, width, color), with round ends and joints. A path is { x1, y1, x2, y2, ... }. */
static int stroke(lua_State *L) {
  canvas *self = luaL_checkudata(L, 1, CANVAS);
  luaL_checktype(L, 2, LUA_TTABLE);
  double reach = luaL_checknumber(L, 3) / 2 + 0.5, top = INFINITY, bottom = -INFINITY;
  lua_Integer color = luaL_checkinteger(L, 4);
  for (lua_Integer path = 1; lua_rawgeti(L, 2, path) == LUA_TTABLE; path++) {
    for (lua_Integer at = 0, count = (lua_Integer)lua_rawlen(L, -1) / 2; at < count; at++) {
      point to = point_of(L, at);
      cover_segment(self, point_of(L, TY_MAX(at - 1, 0)), to, reach);
      top = fmin(top, to.y);
      bottom = fmax(bottom, to.y);
    }
    lua_pop(L, 1);
  }
  range rows = touched(top - reach, bottom + reach, self->height);
  for (int y = rows.first; y < rows.end; y++) {
    uint8_t *cover = &self->cover[(size_t)y * self->width];
    for (int x = 0; x < self->width; x++)
      if (cover[x]) blend(self, x, y, color, cover[x] / 255.0);
    memset(cover, 0, (size_t)self->width);
  }
  return 0;
}

/* canvas:paste(left, top, width, height, bytes), of RGB pixels row by row. */
static int paste(lua_State *L) {
  canvas *self = luaL_checkudata(L, 1, CANVAS);
  double left = floor(clamp(luaL_checknumber(L, 2), -MAX_SIDE, MAX_SIDE));
  double top = floor(clamp(luaL_checknumber(L, 3), -MAX_SIDE, MAX_SIDE));
  int width = check_side(L, 4), height = check_side(L, 5);
  size_t size;
  const char *bytes = luaL_checklstring(L, 6, &size);
  luaL_argcheck(L, size == (size_t)width * height * CHANNELS, 6, "wrong length");
  range columns = touched(left, left + width, self->width), rows = touched(top, top + height, self->height);
  for (int y = rows.first; y < rows.end && columns.first < columns.end; y++)
    memcpy(&self->pixels[((size_t)y * self->width + columns.first) * CHANNELS],
           &bytes[((size_t)(y - top) * width + (size_t)(columns.first - left)) * CHANNELS],
           (size_t)(columns.end - columns.first) * CHANNELS);
  return 0;
}

static int release_bytes(lua_State *L) {
  unsigned char **bytes = lua_touserdata(L, 1);
  free(*bytes);
  *bytes = NULL;
  return 0;
}

/* canvas:png() -> the bytes of a file */
static int png(lua_State *L) {
  canvas *self = luaL_checkudata(L, 1, CANVAS);
  ty_binding *b = ty_lua_enter(L);
  unsigned char **bytes = ty_lua_push_guard(L, sizeof *bytes, release_bytes);
  int size = 0;
  TY_LUA_TRY(L, b, "plot", ty_png_encode(bytes, &size, self->pixels, self->width, self->height, CHANNELS));
  lua_pushlstring(L, (const char *)*bytes, (size_t)size);
  return 1;
}

void ty_lua_open_canvas(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"new_canvas", new_canvas}, {0}});
  luaL_newmetatable(L, CANVAS);
  lua_newtable(L);
  ty_lua_add_functions(L, b,
                       (const luaL_Reg[]){{"fill", fill}, {"stroke", stroke}, {"paste", paste}, {"png", png}, {0}});
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
