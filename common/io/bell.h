/* How another thread has the real loop call a function. */
#pragma once

#include "common/io/loop.h"

struct bell;

/* `rang` runs on the loop at least once after each ring, and perhaps once for several. */
int bell_create(struct io *io, void (*rang)(void *owner), void *owner, struct bell **created);
/* Safe from any thread. */
void bell_ring(struct bell *bell);
void bell_destroy(struct bell *bell);
