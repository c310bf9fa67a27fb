/* Why the values of a call fit none of an op's schemas, in words. */
#ifndef TY_BINDING_MISFITS_H
#define TY_BINDING_MISFITS_H

#include "dispatch/schema.h"

/* Why a Lua value does not fit. Its texts are static or belong to the arguments. */
typedef struct {
  enum {
    TY_MISFIT_TOO_MANY,
    TY_MISFIT_MISSING,
    TY_MISFIT_UNKNOWN_KEY,
    TY_MISFIT_TWICE,
    TY_MISFIT_TYPE,
    TY_MISFIT_ENTRY,
    TY_MISFIT_ZERO,
    TY_MISFIT_FAILURE, /* the text is ty_last_error() */
  } kind;
  int progress; /* how many arguments fitted before it */
  int position; /* of the parameter, from 0; for TOO_MANY, the count that came */
  const ty_schema *schema;
  const char *got;
  int entry;
} ty_misfit;

/* Starts as zeros. */
typedef struct {
  ty_misfit misfit;
  char expected[256]; /* by all the overloads that got as far */
  char failure[512];
  bool dotted; /* the script called a field, and so passed no `self` */
} ty_verdict;

/* Keeps the misfit of the overload that came nearest. */
void ty_weigh_misfit(ty_verdict *best, const ty_misfit *found);

/* These set the text for ty_last_error(): of one value, and of a call that has had a misfit weighed. */
void ty_describe_value(const ty_misfit *found, const char *expected, const char *failure);
void ty_describe_verdict(const ty_verdict *best);

#endif
