/* What a store should hold, kept in the plainest way, and random steps that change it. */
#pragma once

#include "qa/unit/store/support/rig.h"

enum {
	MODEL_OBJECTS = 8,
	MODEL_PGS = 3, /* objects live in the first, which is never removed */
	MODEL_KEYS = 400,
	MODEL_OBJECT_BYTES = 600 << 10,
};

/* Random bytes that last as long as the program. */
bytes_t model_noise(struct sim *sim, uint32_t length);
/* In order. The first is empty, and every other one is a prefix of the next. */
bytes_t model_key(uint32_t index);

struct model_map {
	bytes_t values[MODEL_KEYS]; /* without data where there is no such key */
};

struct model_object {
	bool exists;
	uint32_t size;
	eversion_t version;
	uint64_t mtime_ns;
	struct model_map xattrs, omap;
	uint8_t data[MODEL_OBJECT_BYTES];
};

struct model_entry {
	uint64_t counter;
	bytes_t bytes;
};

struct model_pg {
	bool exists;
	struct model_map records;
	struct {
		struct model_entry *items;
		uint32_t count;
	} log;
};

struct model {
	struct model_object objects[MODEL_OBJECTS];
	struct model_pg pgs[MODEL_PGS];
};

struct step {
	enum {
		STEP_CHANGE,
		STEP_PG_CREATE,
		STEP_PG_REMOVE,
		STEP_APPEND,
		STEP_TRIM,
		STEP_REWIND,
		STEP_PUT,
		STEP_REMOVE,
	} kind;
	uint32_t target; /* an object or a PG */
	uint32_t source; /* the object that the change names as its source */
	uint64_t counter;
	bytes_t key, value;
	object_change_t change;
	struct chain data;
};

struct step step_choose(struct sim *sim, const struct model *model);
void step_free(struct step *step);

void model_apply(struct model *model, const struct step *step);
void model_copy(struct model *to, const struct model *from);
void model_free(struct model *model);
