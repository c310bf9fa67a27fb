/* Jansson's parser, made safe for when memory is out. */
#ifndef TY_IO_JSON_H
#define TY_IO_JSON_H

#include "base/status.h"

#include <jansson.h>

/* As json_loadb: a text that is no JSON gives NULL and an `error`. The only failure is TY_ENOMEM. */
ty_status ty_json_parse(json_t **out, json_error_t *error, const char *text, size_t length, size_t flags);

#endif
