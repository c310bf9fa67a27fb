/* Images, through stb. Messages leave out the path. */
#ifndef TY_IO_IMAGE_H
#define TY_IO_IMAGE_H

#include "io/input.h"
#include "io/output.h"

enum { TY_MAX_PIXELS = 1 << 28 }; /* stb counts bytes in ints */

/* Decodes a PNG, JPEG, BMP or GIF file into a C×H×W uint8 CPU tensor. `channels` is 1 to 4, or 0 for the file's own.
   `upright` turns and mirrors the image as its EXIF orientation says. */
ty_status ty_image_read(ty_tensor **out, ty_engine *engine, ty_infile *input, int channels, bool upright);
/* Takes an H×W×C uint8 CPU tensor. */
ty_status ty_png_write(ty_outfile *output, ty_tensor *pixels);
/* The same file in memory, which the caller frees, for at most 2^28 packed pixels. */
ty_status ty_png_encode(unsigned char **out, int *size, const uint8_t *pixels, int width, int height, int channels);

#endif
