/* The objects of a run, and random requests for them. */
#pragma once

#include "qa/sim/checkers/history.h"
#include "qa/sim/cluster/translate.h"
#include "qa/sim/sim.h"

struct sim_object {
	char name[16];
	uint8_t key_room[48];
	bytes_t key;
	uint32_t pg_seed;
	struct object_shape shape;
	struct history history;
	bool forfeit; /* at some time no good copy of some block was within reach */

	tag_t last_tag;
	unsigned cells_appended;
	/* What was last sent to each slot, so that a guard has a fair chance. */
	tag_t likely_xattrs[MODEL_XATTRS], likely_omap[MODEL_KEYS];
};

void sim_object_init(struct sim_object *object, struct sim *sim, unsigned index, uint32_t pg_count);

struct model_request request_random_read(struct sim *sim, struct sim_object *object);
struct model_request request_random_write(struct sim *sim, struct sim_object *object);
/* Read, and replace, its data, xattrs and omap. */
struct model_request request_read_all(void);
struct model_request request_write_all(struct sim *sim, struct sim_object *object);
