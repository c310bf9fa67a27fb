/* Tensors: strided views on shared storage. Functions borrow their arguments; on TY_OK the caller owns *out.
   An `axis` counts from 0 and addresses `shape`; a `dim` is a script's position, and counts from 1. */
#ifndef TY_TENSOR_TENSOR_H
#define TY_TENSOR_TENSOR_H

#include "tensor/dtype.h"
#include "tensor/gpus.h"

typedef struct ty_storage ty_storage;
typedef struct ty_node ty_node;

/* Counts the writes to a tensor, its views and its detached aliases. */
typedef struct {
  uint32_t refs;
  uint32_t count;
  const char *writer; /* the op that wrote last; lives as long as the engine */
} ty_version;

/* Where the gradient of a tensor goes: to one output of a node. */
typedef struct {
  ty_node *node;
  int32_t output;
} ty_edge;

/* How a view was made. All but the first forbid recording a write through it. */
typedef enum {
  TY_VIEW_PLAIN,
  TY_VIEW_NO_GRAD,
  TY_VIEW_INFERENCE,
  TY_VIEW_ONE_OF_MANY,
  TY_VIEW_IN_FUNCTION,
  TY_VIEW_TRANSFORMED,
} ty_view_origin;

/* What autograd knows of a tensor. Only core/autograd reads it. */
typedef struct {
  ty_edge edge;                /* owns the node */
  ty_tensor *grad;             /* owned */
  struct ty_tangent *tangents; /* owned */
  ty_tensor **sink;            /* the node's weak pointer back to this tensor, if gradients collect in `grad` */
  ty_tensor *base;             /* owned; NULL unless this is a view */
  uint64_t base_serial;        /* of the base's node when `edge` was made, */
  uint32_t base_version;       /* and the version then */
  uint8_t origin;              /* a ty_view_origin */
  bool requires_grad;
} ty_history;

enum { TY_INLINE_DIMS = 4 };

struct ty_tensor {
  ty_object object;
  ty_keyset keys;
  ty_device device;
  ty_dtype dtype;
  uint8_t ndim;
  bool contiguous; /* row-major and without gaps */
  bool detached;   /* made by `detach` or `.data`, so its size cannot change */
  int64_t numel;
  int64_t *shape;
  int64_t *stride; /* in elements, never negative */
  int64_t offset;  /* in elements */
  ty_storage *storage;
  ty_version *version; /* NULL until it is written to or shared */
  /* What transforms know it by: its serial, or the identity of the tensor that it is an alias of. Negative for the
     `.data` of the tensor with the positive one. It changes with the geometry. */
  int64_t identity;
  ty_history history;
  int64_t inline_dims[2 * TY_INLINE_DIMS];
};

extern const ty_class ty_tensor_class;

static inline ty_tensor *ty_retain(ty_tensor *self) {
  if (self) self->object.refs++;
  return self;
}

/* Gives up one reference. Accepts NULL. */
static inline void ty_release(ty_tensor *self) { ty_object_release((ty_object *)self); }

/* `TY_AUTO ty_tensor *t = NULL;` is released when it leaves scope. ty_take(&t) moves it out. */
#define TY_AUTO __attribute__((cleanup(ty_release_at)))
static inline void ty_release_at(ty_tensor **variable) { ty_release(*variable); }
static inline ty_tensor *ty_take(ty_tensor **variable) {
  ty_tensor *taken = *variable;
  *variable = NULL;
  return taken;
}

#define TY_SHAPE(tensor) (ty_shape_text((tensor)->ndim, (tensor)->shape).text)
#define TY_CPU_DEVICE ((ty_device){TY_CPU, 0})

/* An uninitialised, contiguous tensor. Refuses too many dims, and a size that is negative or overflows. */
ty_status ty_empty(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                   const int64_t *shape);
/* The same with the given strides. */
ty_status ty_empty_strided(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                           const int64_t *shape, const int64_t *stride);
/* An uninitialised tensor without gaps, with the shape and device of `like` and its dims in the same order in memory.
 */
ty_status ty_empty_like(ty_tensor **out, ty_tensor *like, ty_dtype dtype);

/* Another tensor on the storage of `self`, with no history. Refuses a geometry that reaches outside the storage. */
ty_status ty_restride(ty_tensor **out, ty_tensor *self, int ndim, const int64_t *shape, const int64_t *stride,
                      int64_t offset);
/* The same elements and the same version counter, with no history. */
ty_status ty_alias(ty_tensor **out, ty_tensor *self);
/* Makes `self` show the elements of `source`: its storage, geometry, dtype and device. */
ty_status ty_assign(ty_tensor *self, ty_tensor *source);
/* Makes `self` contiguous with this shape. The storage grows if it must, and keeps its bytes. */
ty_status ty_resize(ty_tensor *self, int ndim, const int64_t *shape);

/* The only ways to the bytes of a tensor. They first carry out the writes that were deferred. The array lies in
   the memory of the tensor's device. */
ty_status ty_read(ty_array *out, ty_tensor *self);
ty_status ty_write(ty_array *out, ty_tensor *self);
/* The value of a tensor of one element, on any device. */
ty_status ty_read_element(ty_value *out, ty_tensor *self);

/* The counter of `self`, made on first use; NULL with the message set if memory is out. */
ty_version *ty_version_of(ty_tensor *self);
ty_status ty_share_version(ty_tensor *self, ty_tensor *source);
static inline uint32_t ty_version_count(const ty_tensor *self) { return self->version ? self->version->count : 0; }

static inline bool ty_is_inference(const ty_tensor *self) { return !(self->keys & TY_AUTOGRAD_KEYS); }
/* Whether nothing but the caller's one reference can reach the elements. */
bool ty_is_unshared(const ty_tensor *self);

/* "cpu" or "cuda:N". */
ty_text ty_device_text(ty_device device);
/* Fails unless `self`, which the message calls `noun`, is on that device. */
ty_status ty_expect_device(const char *noun, const ty_tensor *self, ty_device device);
ty_status ty_device_parse(ty_device *out, const char *text);

#endif
