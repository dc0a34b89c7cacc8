/*
 * What one object should do, alone and in sequence. Pure, and small enough to copy: data is a row
 * of cells, xattrs and omap are rows of slots, and each holds the tag of the write that filled it.
 * A tag is never used twice on an object. Tag 0 is zeros, or no key.
 */
#pragma once

#include <stdio.h>

#include "common/msg/client_messages.h"

typedef uint16_t tag_t;

enum {
	MODEL_CELLS = 24,
	MODEL_XATTRS = 4,
	MODEL_KEYS = 32,
	MODEL_STEPS = 4,
	MODEL_SNAPS = 6,
	MODEL_SEEN = MODEL_STEPS * (MODEL_KEYS + 1),
	TAG_GARBAGE = UINT16_MAX /* bytes that no write put there */
};

struct model_object {
	uint64_t version; /* 0 if no answer has told it */
	uint16_t exists, size;
	tag_t cells[MODEL_CELLS], xattrs[MODEL_XATTRS], omap[MODEL_KEYS];
	uint32_t padding; /* named, so that equal objects have equal bytes */
};

/* It concerns `count` cells or slots from `first`, and writes or expects tags from `tag` up. */
struct model_step {
	enum step_code code;
	uint8_t first, count;
	bool negated; /* a comparison wants a difference; a creation is exclusive */
	tag_t tag;
};

struct model_request {
	uint32_t count;
	struct model_step items[MODEL_STEPS];
	/* See family.h. A rollback has its snapshot in `first`. */
	uint8_t read_at;
	uint8_t seq;	/* the newest snapshot that it knows of */
	bool pool_wide; /* so that snapshot was taken before it, whatever it does */
	bool freezes;	/* it has no steps, and is the taking of that snapshot */
};

/* `seen` is what the steps returned, one after another: each is a count and so many values. */
struct model_answer {
	int result;
	uint64_t version; /* 0 if it tells none */
	uint32_t seen_count;
	tag_t seen[MODEL_SEEN];
};

bool model_writes(const struct model_request *request);
void model_see(struct model_answer *answer, const tag_t *values, unsigned count);

/* Runs the request. A request that fails changes nothing. */
void model_run(struct model_object *object, const struct model_request *request,
	       struct model_answer *answer);
/* Runs it, and returns whether the answer is a right one. If not, the object means nothing. */
bool model_accepts(struct model_object *object, const struct model_request *request,
		   const struct model_answer *answer);

void model_print_request(FILE *out, const struct model_request *request);
void model_print_answer(FILE *out, const struct model_answer *answer);
