/*
 * The leader's opinion of who is down: from the OSDs' reports about each other and from their
 * sessions with it. It never calls an OSD dead. Pure; doc/internals/monitors.md has the rules.
 */
#pragma once

#include "common/base/options.h"
#include "mon/draft.h"

enum down_cause {
	CAUSE_NONE,
	CAUSE_REPORTED, /* by peers, and the monitor does not hear it either */
	CAUSE_CUT_OFF,	/* the monitor hears it, but it is at odds with several hosts */
	CAUSE_BAD_LINK, /* the same, with one host */
	CAUSE_NO_SESSION,
	CAUSE_REPLACED, /* another process booted under its id */
};

struct accusation {
	incarnation_t target;
	enum failure_kind kind;
	uint64_t since_ns;
};

struct watched_osd {
	uint32_t sessions;
	bool had_session;
	uint64_t heard_ns;

	epoch_t up_from; /* of the incarnation that made the accusations */
	uint32_t peers_watched;
	struct {
		struct accusation *items; /* sorted by OSD */
		uint32_t count;
	} accusations;

	/* The last verdict against it, and what that leaves behind. */
	epoch_t down_at;
	enum down_cause cause;
	osd_id_t peer;
	uint32_t strikes;
	uint64_t hold_until_ns;

	uint64_t placed_ns; /* when it was last up, or out */
};

struct detector {
	const struct options *options;
	uint64_t began_ns;
	struct {
		struct watched_osd *items; /* indexed by id */
		uint32_t count;
	} osds;
};

void detector_init(struct detector *detector, const struct options *options, uint64_t now_ns);
void detector_free(struct detector *detector);
/* Holds until the next call that names a higher id. */
struct watched_osd *detector_osd(struct detector *detector, osd_id_t osd);

void detector_session_opened(struct detector *detector, osd_id_t osd, uint64_t now_ns);
void detector_session_closed(struct detector *detector, osd_id_t osd);
void detector_heard(struct detector *detector, osd_id_t osd, uint64_t now_ns);
void detector_report(struct detector *detector, const osdmap_t *map, osd_id_t reporter,
		     const osd_failures_t *report, uint64_t now_ns);

/* Marks down, and marks out, whoever should be by now. */
void detector_judge(struct detector *detector, struct draft *draft, uint64_t now_ns);
/* Passes a boot on to the draft, unless it must back off. Returns whether it did. */
bool detector_boot(struct detector *detector, struct draft *draft, osd_id_t osd,
		   const osd_boot_t *boot, uint64_t now_ns);

/* How long the target has gone on speaking to the monitor since it was accused. */
uint64_t detector_disputed_for(struct detector *detector, const struct accusation *accusation);
/* Why the OSD is down, if that was this leader's verdict. */
enum down_cause detector_cause(struct detector *detector, const osd_info_t *info);
const char *down_cause_text(enum down_cause cause);
