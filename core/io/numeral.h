/* Numbers as people write them, read in the same way under every locale. */
#ifndef TY_IO_NUMERAL_H
#define TY_IO_NUMERAL_H

#include "base/status.h"

enum { TY_MAX_NUMERAL_BYTES = 1100 }; /* the longest float64, written out, takes 1077 */

/* `digits` times ten to the `exponent`. */
typedef struct {
  enum { TY_NUMERAL_FINITE, TY_NUMERAL_INFINITE, TY_NUMERAL_NAN } kind;
  bool negative;
  bool whole; /* written with no fraction and no exponent */
  int exponent;
  int count;
  uint64_t leading;                       /* the value of the digits, if there are at most 19 */
  char digits[TY_MAX_NUMERAL_BYTES + 16]; /* with no zero first */
} ty_numeral;

/* Whether the text is a decimal number with this decimal `mark`, '.' or ',', or else inf, nan, true or false. Its
   thousands may be parted by the other mark, an apostrophe or a space. */
bool ty_numeral_parse(ty_numeral *out, const char *text, size_t length, char mark);
/* The nearest float64, which may be infinite. */
double ty_numeral_real(ty_numeral *self);

typedef enum { TY_INTEGER_EXACT, TY_INTEGER_FRACTION, TY_INTEGER_TOO_LARGE } ty_integer_fit;
/* For a finite numeral. */
ty_integer_fit ty_numeral_integer(int64_t *out, const ty_numeral *self);

#endif
