/* The kinds of collective, which MPI and NCCL both carry. */
#ifndef TY_BASE_COLLECTIVE_H
#define TY_BASE_COLLECTIVE_H

#include <string.h>

typedef enum {
  TY_GROUP_SUM,
  TY_GROUP_PRODUCT,
  TY_GROUP_MIN,
  TY_GROUP_MAX,
  TY_GROUP_BROADCAST,
  TY_GROUP_GATHER, /* the data are one equal part for each rank, and this rank's is filled in */
  TY_GROUP_AGREE,  /* moves no data, and is MPI's alone */
  TY_GROUP_UNKNOWN,
} ty_group_kind;

static inline ty_group_kind ty_group_kind_named(const char *name) {
  static const char *const names[TY_GROUP_UNKNOWN] = {"sum", "product", "min", "max", "broadcast", "gather", "agree"};
  ty_group_kind kind = TY_GROUP_SUM;
  while (kind < TY_GROUP_UNKNOWN && strcmp(names[kind], name) != 0) kind++;
  return kind;
}

#endif
