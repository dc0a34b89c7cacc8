/* For measuring the link between two daemons. See gauge.h. */
#pragma once

#include "common/base/addr.h"
#include "common/base/ids.h"

#define GAUGE_END_FIELDS(F, T)                  \
	F(T, osd_id, osd) /* or NO_OSD, and: */ \
	F(T, addr, monitor)
CODEC_STRUCT(gauge_end, GAUGE_END_FIELDS);

/* From an operator to one end. Latency is measured for `duration_ns`, and then bandwidth. */
#define GAUGE_ORDER_FIELDS(F, T) \
	F(T, gauge_end, target)  \
	F(T, uint32, size)       \
	F(T, uint64, duration_ns)
CODEC_STRUCT(gauge_order, GAUGE_ORDER_FIELDS);

#define GAUGE_RESULT_FIELDS(F, T)           \
	F(T, int32, result)                 \
	F(T, bytes, reason)                 \
	F(T, uint64, round_trips)           \
	F(T, uint64, median_round_trip_ns)  \
	F(T, uint64, longest_round_trip_ns) \
	F(T, uint64, bytes_per_second)
CODEC_STRUCT(gauge_result, GAUGE_RESULT_FIELDS);

#define GAUGE_PROBE_FIELDS(F, T) \
	F(T, flag, wants_answer) \
	F(T, flag, wants_data) /* the same, in the answer */
CODEC_STRUCT(gauge_probe, GAUGE_PROBE_FIELDS);

#define GAUGE_MESSAGES(X)             \
	X(GAUGE_ORDER, gauge_order)   \
	X(GAUGE_RESULT, gauge_result) \
	X(GAUGE_PROBE, gauge_probe)
