/* Integer types for the headers that are read both as C and by NVRTC, which has no standard ones. */
#ifndef TY_FORMULAS_TYPES_H
#define TY_FORMULAS_TYPES_H

#ifdef __cplusplus
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <stdbool.h>
#include <stdint.h>
#endif

#endif
