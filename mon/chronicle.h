/* What a leader notes of the cluster as time passes: OSDs' activity, its history, and events. */
#pragma once

#include <jansson.h>

#include "common/map/osdmap.h"
#include "mon/events.h"

struct cluster_view;

enum {
	HISTORY_SAMPLES = 600 /* a second apart */
};

struct osd_activity {
	epoch_t up_from;
	union activity totals;
	union activity window_start, per_window; /* a window is about a second */
	uint64_t window_began_ns, window_ns;
	uint32_t slow_in_flight;
	slow_request_list_t *slow; /* or NULL */
};

/* X(name). Rates are per second, latencies in seconds, and the last four count PGs. */
#define SAMPLE_SERIES(X)  \
	X(time)           \
	X(reads)          \
	X(writes)         \
	X(read_bytes)     \
	X(write_bytes)    \
	X(read_latency)   \
	X(write_latency)  \
	X(read_p99)       \
	X(write_p99)      \
	X(recovery_bytes) \
	X(inactive)       \
	X(degraded)       \
	X(laggy)          \
	X(wait)

struct sample {
#define X(name) double name;
	SAMPLE_SERIES(X)
#undef X
};

/* Starts zeroed. */
struct chronicle {
	struct {
		struct osd_activity *items; /* indexed by id */
		uint32_t count;
	} osds;
	struct sample history[HISTORY_SAMPLES];
	uint64_t samples, sampled_ns, recovered_bytes;
	uint64_t objects_done_at_rest;	     /* by background work, when there last was none left */
	json_t *seen_checks, *logged_checks; /* of health: a second ago, and as the log has them */
	struct events unproposed;
};

void chronicle_free(struct chronicle *chronicle);
void chronicle_report(struct chronicle *chronicle, const osdmap_t *map, osd_id_t osd,
		      const osd_report_t *report, uint64_t now_ns);
/* NULL unless its present incarnation has reported. */
const struct osd_activity *chronicle_osd(const struct chronicle *chronicle, const osdmap_t *map,
					 osd_id_t osd);
/* Call it often. Once a second it takes a sample, and notes the changes of health. */
void chronicle_tick(struct chronicle *chronicle, const struct cluster_view *view);
/* The event takes its text from the format, and goes to this monitor's own log too. */
void chronicle_note(struct chronicle *chronicle, event_t event, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* The last so many samples, oldest first. */
json_t *chronicle_history(const struct chronicle *chronicle, uint32_t most);
/* The newest sample. */
json_t *chronicle_present(const struct chronicle *chronicle);
