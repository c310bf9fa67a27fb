/* A JPEG has no checksum and states no length. Its size shows only in how many units of blocks its first scan codes. */
#include "io/image_checks.h"

enum { FIRST_FRAME = 0xFFC0, PROGRESSIVE = 0xFFC2, HUFFMAN = 0xFFC4, RESTART = 0xFFD0, START = 0xFFD8, END = 0xFFD9 };
enum { SCAN = 0xFFDA, INTERVAL = 0xFFDD, EXIF = 0xFFE1, FILL = 0xFFFF };
enum { CODE_LENGTHS = 16, MAX_CODES = 256, QUICK_BITS = 9, TABLES = 4, BLOCK_SIDE = 8, MAX_BLOCKS = 64 };

static uint32_t byte_at(ty_span bytes, size_t at) { return ty_span_integer(bytes, at, 1, true); }

/* An entry is a code's length times 256 plus its symbol, or 0 if there is no such code. */
typedef struct {
  ty_span definition; /* the number of codes of each length, then their symbols */
  uint16_t quick[1 << QUICK_BITS];
} huffman;

/* The entry of the code that starts these 16 bits. */
static uint16_t search(ty_span definition, uint32_t bits) {
  for (uint32_t length = 1, first = 0, symbols = CODE_LENGTHS; length <= CODE_LENGTHS; length++) {
    uint32_t count = byte_at(definition, length - 1), rank = (bits >> (CODE_LENGTHS - length)) - first;
    if (rank < count) return (uint16_t)(length << 8 | byte_at(definition, symbols + rank));
    first = (first + count) << 1;
    symbols += count;
  }
  return 0;
}

/* What the segments so far have said. */
typedef struct {
  ty_span frame;
  bool progressive;
  int64_t interval;          /* the units between two restart markers */
  huffman tables[2][TABLES]; /* for the first coefficient of a block, and for the others */
} coding;

/* Before version 2.28, stb writes past a table that has too many codes. It may read beyond the segment, too. */
static ty_status read_tables(coding *self, ty_span file, size_t at, size_t end) {
  for (size_t codes; at < TY_MIN(end, file.size); at += 1 + CODE_LENGTHS + codes) {
    codes = 0;
    for (size_t i = 1; i <= CODE_LENGTHS; i++) codes += byte_at(file, at + i);
    if (codes > MAX_CODES) return ty_fail(TY_EIO, "the file is damaged: a Huffman table has %zu codes", codes);
    huffman *table = &self->tables[file.data[at] >> 4 & 1][file.data[at] % TABLES];
    *table = (huffman){{file.data + at + 1, file.size - at - 1}};
  }
  return TY_OK;
}

/* Coded data with no marker in it. Zeros follow its end, where `count` goes below 0. */
typedef struct {
  const unsigned char *at, *end;
  uint64_t bits; /* the next one is the highest */
  int count;
} reader;

static inline void refill(reader *self) {
  for (; self->count <= 56 && self->at < self->end; self->count += 8) {
    self->bits |= (uint64_t)*self->at << (56 - self->count);
    self->at += *self->at == 0xFF ? 2 : 1;
  }
}

/* Passes a code and the bits of its coefficient. Returns its symbol, or -1. */
static inline int pass_code(reader *self, huffman *table) {
  if (self->count < 2 * CODE_LENGTHS) refill(self);
  uint16_t *quick = &table->quick[self->bits >> (64 - QUICK_BITS)], entry = *quick;
  if (!entry) {
    entry = search(table->definition, (uint32_t)(self->bits >> (64 - CODE_LENGTHS)));
    if (!entry) return -1;
    if (entry >> 8 <= QUICK_BITS) *quick = entry;
  }
  int length = (entry >> 8) + (entry & 15);
  self->bits <<= length;
  self->count -= length;
  return self->count < 0 ? -1 : entry & 0xFF;
}

/* The blocks that repeat through a scan. */
typedef struct {
  int blocks;
  huffman *first[MAX_BLOCKS], *others[MAX_BLOCKS]; /* a progressive file starts with no others */
} unit;

static bool pass_unit(reader *self, const unit *layout) {
  enum { END_OF_BLOCK_BELOW = 0xF0 };
  reader source = *self;
  for (int block = 0; block < layout->blocks; block++) {
    if (pass_code(&source, layout->first[block]) < 0) return false;
    for (int at = 1, symbol; layout->others[block] && at < BLOCK_SIDE * BLOCK_SIDE; at += 1 + (symbol >> 4)) {
      if ((symbol = pass_code(&source, layout->others[block])) < 0) return false;
      if (symbol % 16 == 0 && symbol < END_OF_BLOCK_BELOW) break;
    }
  }
  *self = source;
  return true;
}

/* The data of a scan after its last restart marker, and the number of those. */
static reader last_interval(int64_t *restarts, const unsigned char *at, const unsigned char *end) {
  reader found = {at, end};
  for (*restarts = 0; (at = memchr(at, 0xFF, (size_t)(end - at)));) {
    const unsigned char *marker = at;
    while (at < end && *at == 0xFF) at++;
    if (at < end && *at == 0) continue;
    if (at == end || (0xFF00 | *at) < RESTART || (0xFF00 | *at) >= START) return (reader){found.at, marker};
    found.at = ++at;
    ++*restarts;
  }
  return found;
}

static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* Returns how many units an image of this size has, or 0 if the headers make no sense. */
static int64_t plan_scan(unit *out, coding *self, ty_span scan, int64_t width, int64_t height) {
  enum { COMPONENTS_AT = 5, COMPONENT_BYTES = 3 };
  uint32_t in_scan = byte_at(scan, 0), widest = 1, highest = 1, across = 1, down = 1;
  for (size_t i = 0; i < byte_at(self->frame, COMPONENTS_AT); i++) {
    size_t at = COMPONENTS_AT + 1 + i * COMPONENT_BYTES;
    widest = TY_MAX(widest, byte_at(self->frame, at + 1) >> 4);
    highest = TY_MAX(highest, byte_at(self->frame, at + 1) & 15);
  }
  for (size_t i = 0; i < in_scan; i++) {
    size_t at = COMPONENTS_AT + 1;
    while (at < self->frame.size && self->frame.data[at] != byte_at(scan, 1 + 2 * i)) at += COMPONENT_BYTES;
    uint32_t sampling = byte_at(self->frame, at + 1), tables = byte_at(scan, 2 + 2 * i);
    if (in_scan == 1) across = sampling >> 4, down = sampling & 15;
    for (uint32_t blocks = in_scan == 1 ? 1 : (sampling >> 4) * (sampling & 15); blocks > 0; blocks--) {
      if (out->blocks == MAX_BLOCKS) return 0;
      out->first[out->blocks] = &self->tables[0][(tables >> 4) % TABLES];
      out->others[out->blocks++] = self->progressive ? NULL : &self->tables[1][tables % TABLES];
    }
  }
  if (out->blocks == 0 || (self->progressive && byte_at(scan, 1 + 2 * (size_t)in_scan) > 0)) return 0;
  return divide_up(width * across, (int64_t)widest * BLOCK_SIDE) *
         divide_up(height * down, (int64_t)highest * BLOCK_SIDE);
}

/* Whether only zeros follow the byte that is being read. */
static bool is_padding(reader source) {
  while (source.at < source.end && *source.at == 0) source.at++;
  return source.at >= source.end && source.bits << source.count % 8 == 0;
}

/* Cameras leave stray bytes after a scan, so more data counts only if it is whole units up to the last byte. */
static ty_status check_scan(coding *self, ty_span scan, ty_span file) {
  int64_t height = ty_span_integer(self->frame, 1, 2, true), width = ty_span_integer(self->frame, 3, 2, true), units;
  unit layout = {0};
  int64_t expected = plan_scan(&layout, self, scan, width, height);
  if (expected == 0) return TY_OK;
  reader source = last_interval(&units, scan.data + scan.size, file.data + file.size);
  units *= self->interval;
  bool has_more = units > expected;
  for (; units < expected; units++)
    if (!pass_unit(&source, &layout)) return ty_fail_image_size(width, height, false);
  if (!has_more && is_padding(source)) return TY_OK;
  for (refill(&source); source.count >= 8 && pass_unit(&source, &layout); refill(&source))
    has_more |= source.count < 8 && source.at >= source.end && __builtin_popcountll(source.bits) == source.count;
  return has_more ? ty_fail_image_size(width, height, true) : TY_OK;
}

ty_status ty_jpeg_inspect(ty_span *exif, ty_span file) {
  enum { LABEL_BYTES = 6 };
  coding self = {0};
  bool scanned = false;
  for (size_t at = 2; at + 4 <= file.size;) {
    uint32_t marker = file.data[at] == 0xFF ? ty_span_integer(file, at, 2, true) : 0;
    if (marker == END) break;
    if (marker < FIRST_FRAME || marker == FILL || (marker >= RESTART && marker < END)) { /* no length follows */
      at++;
      continue;
    }
    size_t start = at + 4;
    at += 2 + TY_MAX(ty_span_integer(file, at + 2, 2, true), 2);
    ty_span body = {file.data + start, TY_MIN(at, file.size) - start};
    if (marker <= PROGRESSIVE) self.frame = body, self.progressive = marker == PROGRESSIVE;
    if (marker == INTERVAL) self.interval = ty_span_integer(body, 0, 2, true);
    if (marker == HUFFMAN) TY_TRY(read_tables(&self, file, start, at));
    if (marker == SCAN && !scanned) TY_TRY(check_scan(&self, body, file));
    scanned |= marker == SCAN;
    if (marker == EXIF && !exif->data && ty_span_starts_with(body, "Exif\0", LABEL_BYTES))
      *exif = (ty_span){body.data + LABEL_BYTES, body.size - LABEL_BYTES};
  }
  return TY_OK;
}
