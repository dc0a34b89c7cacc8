/* Looks for proof of death: an OSD's lock found free. It works only on the OSD's own machine. */
#pragma once

#include "common/io/io.h"
#include "common/map/osdmap.h"

struct probe {
	incarnation_t target; /* named before the lock is looked at */
	lock_site_t *site;
	int result;
};

struct suspect {
	incarnation_t who;
	uint64_t until_ns;
};

/* It starts zeroed but for the first four members, and outlives the work that it starts. */
struct prober {
	struct io *io;
	osdmap_t *const *map;
	void *owner;
	void (*found_dead)(void *owner, incarnation_t who);

	struct {
		struct suspect *items;
		uint32_t count;
	} suspects;
	/* One batch at a time, so that a hung disk takes only one worker. */
	struct {
		struct probe *items;
		uint32_t count;
	} batch;
	struct io_work work;
	struct io_timer timer;
};

/* Probes at once, then every 10 ms for `duration_ns`: a lock can outlive its holder's sockets. */
void prober_suspect(struct prober *prober, incarnation_t who, uint64_t duration_ns);
void prober_free(struct prober *prober);
