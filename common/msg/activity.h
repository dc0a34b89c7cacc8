/* What an OSD counts of the requests that it serves, and how it tells of the slow ones. */
#pragma once

#include "common/base/ids.h"

/* X(constant, name, what a request waits for) */
#define STAGES(X)                                                              \
	X(PEERING, "peering", "the PG to become active")                       \
	X(RECOVERY, "recovery", "the object to be recovered")                  \
	X(LAGGY, "laggy", "a grant of the read lease")                         \
	X(WAIT, "wait", "the lease of a former primary to run out")            \
	X(THROTTLE, "throttle", "room in the journal, in memory or on a disk") \
	X(ORDER, "order", "an earlier request for the same object")            \
	X(DISK, "disk", "the primary's disk")                                  \
	X(COMMIT, "commit", "every copy to store a write")

enum request_stage {
#define X(constant, ...) STAGE_##constant,
	STAGES(X)
#undef X
	STAGE_COUNT
};

extern const struct stage_row {
	const char *name, *awaits;
} stage_rows[STAGE_COUNT];

enum {
	LATENCY_BUCKETS = 20,	/* each twice as wide as the one before; the last has no end */
	FIRST_BUCKET_BITS = 16, /* it ends at about 65 microseconds */
	MAX_SLOW_REQUESTS = 16	/* in a report: so many in flight, and so many that have ended */
};

static inline unsigned latency_bucket(uint64_t ns)
{
	return MIN(63 - __builtin_clzll(ns >> (FIRST_BUCKET_BITS - 1) | 1), LATENCY_BUCKETS - 1);
}

static inline double latency_bucket_end_seconds(unsigned bucket)
{
	return (double)(UINT64_C(1) << (FIRST_BUCKET_BITS + bucket)) / (double)SECONDS(1);
}

struct served {
	uint64_t by_latency[LATENCY_BUCKETS], latency_ns, bytes;
};

/* Counters since the process started. They travel as a list, so append only. */
union activity {
	struct {
		struct served reads, writes;
		uint64_t stage_ns[STAGE_COUNT];
	};
	uint64_t all[2 * (LATENCY_BUCKETS + 2) + STAGE_COUNT];
};

#define SLOW_REQUEST_FIELDS(F, T)                         \
	F(T, request_id, request)                         \
	F(T, pg_id, pg)                                   \
	F(T, bytes, object)                               \
	F(T, flag, writes)                                \
	F(T, uint8, stage) /* where it is, or was last */ \
	F(T, uint64_list, stage_ns)                       \
	F(T, uint64, ended_ns) /* by the wall clock; 0 in flight */
CODEC_STRUCT(slow_request, SLOW_REQUEST_FIELDS);
