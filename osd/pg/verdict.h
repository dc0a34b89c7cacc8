/* Which copies of an object are wrong, by what a scrub has seen of each. Pure. */
#pragma once

#include "common/msg/peer_messages.h"

/* What one member has of one key. */
struct evidence {
	eversion_t listed;	      /* zero if it is absent */
	const scrub_digest_t *digest; /* NULL if nothing was read */
};

/* It starts zeroed, and takes in one piece of the object after another. A set is a bit per member.
 */
struct verdict {
	eversion_t agreed;
	uint32_t outvoted, damaged;
	byte_range_t blocks; /* covers the damaged ones */
	bool tied;	     /* they differ, and nothing says who is right; then none is outvoted */
};

void verdict_weigh(struct verdict *verdict, const struct evidence *members, uint32_t count);
