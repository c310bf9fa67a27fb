/* Includes the file that TY_TEMPLATE names once for each dtype but bool, which shares the code of uint8. With
   TY_TEMPLATE_WIDE defined, only for uint8, int64, float32 and float64. The file finds these defined:
     TYPED(name)         `name`, with the dtype's name after it
     ELEMENT, WIDE       the type in memory, and the one in which arithmetic is done
     LOAD(x), STORE(x)   from one to the other
     WRAPPING            WIDE for floats; for integers uint64_t, whose overflow is defined
     FLOATING, IS_NAN(x) 1 or 0
   It has no guard, since it is included once for each template. */
#include "tensor/half.h"

/* The initialiser of an array, indexed by dtype, of what a template defined as TYPED(name). */
#define TY_BY_DTYPE(name)                                                                                              \
  {                                                                                                                    \
    name##_uint8, name##_uint8, name##_int8, name##_int16, name##_int32, name##_int64, name##_float16,                 \
        name##_bfloat16, name##_float32, name##_float64                                                                \
  }

#define WIDE ELEMENT
#define LOAD(x) (x)
#define STORE(x) ((ELEMENT)(x))

#define FLOATING 0
#define IS_NAN(x) false
#define WRAPPING uint64_t

#define TYPED(name) name##_uint8
#define ELEMENT uint8_t
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#define TYPED(name) name##_int64
#define ELEMENT int64_t
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#ifndef TY_TEMPLATE_WIDE
#define TYPED(name) name##_int8
#define ELEMENT int8_t
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#define TYPED(name) name##_int16
#define ELEMENT int16_t
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#define TYPED(name) name##_int32
#define ELEMENT int32_t
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT
#endif

#undef FLOATING
#undef IS_NAN
#undef WRAPPING
#define FLOATING 1
#define IS_NAN(x) ((x) != (x))
#define WRAPPING WIDE

#define TYPED(name) name##_float32
#define ELEMENT float
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#define TYPED(name) name##_float64
#define ELEMENT double
#include TY_TEMPLATE
#undef TYPED
#undef ELEMENT

#undef WIDE
#undef LOAD
#undef STORE

#ifndef TY_TEMPLATE_WIDE
#define ELEMENT uint16_t
#define WIDE float

#define TYPED(name) name##_float16
#define LOAD(x) ty_from_float16(x)
#define STORE(x) ty_to_float16(x)
#include TY_TEMPLATE
#undef TYPED
#undef LOAD
#undef STORE

#define TYPED(name) name##_bfloat16
#define LOAD(x) ty_from_bfloat16(x)
#define STORE(x) ty_to_bfloat16(x)
#include TY_TEMPLATE
#undef TYPED
#undef LOAD
#undef STORE

#undef ELEMENT
#undef WIDE
#endif

#undef FLOATING
#undef IS_NAN
#undef WRAPPING
#undef TY_TEMPLATE
#undef TY_TEMPLATE_WIDE
