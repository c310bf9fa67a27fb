#include "base/status.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct {
  char text[2048];
  char blamed[128];
} last;

void ty_set_error_v(const char *format, va_list args) {
  char text[sizeof last.text];
  (void)vsnprintf(text, sizeof text, format, args);
  memcpy(last.text, text, strlen(text) + 1);
  last.blamed[0] = '\0';
}

void ty_set_error(const char *format, ...) {
  va_list args;
  va_start(args, format);
  ty_set_error_v(format, args);
  va_end(args);
}

const char *ty_last_error(void) { return last.text; }

void ty_blame(const char *name) {
  if (!last.blamed[0]) (void)snprintf(last.blamed, sizeof last.blamed, "%s", name);
}

const char *ty_last_blamed(void) { return last.blamed; }

ty_text ty_shape_text(int ndim, const int64_t *shape) {
  ty_text result = {"{"};
  size_t used = 1;
  for (int i = 0; i < ndim && i < TY_MAX_DIMS; i++)
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, i ? ", " : "", shape[i]);
  (void)snprintf(result.text + used, sizeof result.text - used, "%s}", ndim > TY_MAX_DIMS ? ", ..." : "");
  return result;
}
