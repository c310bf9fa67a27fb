/* Failures: a status goes up the calls, and its text waits in the failing thread. */
#ifndef TY_BASE_STATUS_H
#define TY_BASE_STATUS_H

#include "tycho.h"

#include <inttypes.h>
#include <stdarg.h>

#define TY_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TY_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define TY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TY_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns from the calling function if `call` fails. What the function owns must be TY_AUTO or a result. */
#define TY_TRY(call)                                                                                                   \
  do {                                                                                                                 \
    ty_status tried_ = (call);                                                                                         \
    if (TY_UNLIKELY(tried_ != TY_OK)) return tried_;                                                                   \
  } while (0)

/* Keeps the text for ty_last_error() and gives `status`. The arguments may include ty_last_error() itself. The text
   leaves out the op's name, which the dispatcher adds. A macro, so that analysers see that the result is no TY_OK. */
#define ty_fail(status, ...) (ty_set_error(__VA_ARGS__), (status))

void ty_set_error(const char *format, ...) TY_PRINTF(1) __attribute__((cold));
void ty_set_error_v(const char *format, va_list args);
const char *ty_last_error(void);

/* Names the op in which the last failure happened, unless an inner op has been named already. */
void ty_blame(const char *name);
/* That name, or "". */
const char *ty_last_blamed(void);

/* A short text for a message, such as "{2, 3}": write ty_shape_text(ndim, shape).text among the arguments. */
typedef struct {
  char text[22 * TY_MAX_DIMS + 8];
} ty_text;
ty_text ty_shape_text(int ndim, const int64_t *shape);

#endif
