/* Whether memory can hold something, asked before it is made. The system promises memory that it does not have, and
   kills the process that then touches it. */
#ifndef TY_BASE_ROOM_H
#define TY_BASE_ROOM_H

#include <stdbool.h>

/* Whether that is more than the machine has. */
bool ty_exceeds_memory(double bytes);
/* For what is made of many small pieces, none of which would be refused: also heeds a cap on the address space. */
bool ty_has_room(double bytes);

#endif
