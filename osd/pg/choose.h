/* The two choices of peering: whose log is the truth, and who should serve. */
#pragma once

#include "common/map/placement.h"
#include "common/msg/peer_messages.h"

struct probe {
	incarnation_t who;
	pg_info_t *info; /* NULL until it answers; for free() */
};

/* The acting set comes first, in order, then the up set. */
struct probes {
	struct probe *items;
	uint32_t count;
};

struct probe *probe_of(const struct probes *probes, osd_id_t osd);

/*
 * The newest log among the complete copies that took part in the latest activation, or NULL if
 * there is none. `last_epoch_started` is the latest that is known to have finished.
 */
const struct probe *choose_authority(const struct probes *probes, epoch_t last_epoch_started);

/* Whether a log with that tail can bring the copy up to date. */
bool log_reaches(const pg_info_t *copy, eversion_t tail);

/* Whether the copy has every write that was acknowledged, with its data. */
bool copy_is_whole(const pg_info_t *copy, const pg_info_t *authority);

/*
 * Members of the up set that are left out catch up outside of it: by backfill, or from the log if
 * they lack `far_behind` writes or objects more than the best copy. Zero keeps those in. If
 * there are enough whole copies to fill the set, no other is taken.
 */
struct osd_set choose_acting(const struct probes *probes, const struct probe *authority,
			     const struct pg_mapping *mapping, uint64_t far_behind);
