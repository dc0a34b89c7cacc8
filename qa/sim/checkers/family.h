/*
 * The model of an object with its snapshots, which are numbered from 1 and are whole copies. Pure.
 * A pool snapshot is taken by a request of its own, at some time before any that knows of it. A
 * self-managed one is taken by the first change that knows of it.
 */
#pragma once

#include "qa/sim/checkers/model.h"

/* Without padding, and all zero after the copies up to `since`. */
struct family {
	uint32_t since; /* later snapshots show the head */
	uint32_t newest_clone;
	struct model_object head, frozen[MODEL_SNAPS];
};

static inline size_t family_bytes(const struct family *family)
{
	return offsetof(struct family, frozen) + family->since * sizeof(*family->frozen);
}

/* As model_accepts. Without an answer, whether the request can run now. */
bool family_accepts(struct family *family, const struct model_request *request,
		    const struct model_answer *answer);
