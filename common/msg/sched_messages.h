/* Between an OSD's node manager and the resource manager. Each message replaces the one before. */
#pragma once

#include "common/base/ids.h"
#include "common/base/resources.h"

/* A grant holds for so long after the report that it answers was sent. */
#define GRANT_LEASE_NS MILLISECONDS(1500)

enum risk {
	RISK_MISPLACED,	 /* every copy exists */
	RISK_DEGRADED,	 /* a copy is missing */
	RISK_ENDANGERED, /* one copy is left, or too few to serve */
	RISKS
};

enum job_kind {
	JOB_RECOVERY,
	JOB_BACKFILL,
	JOB_REMOVAL,
	JOB_TRIM,
	JOB_SCRUB, /* or a repair */
	JOB_KINDS
};

/* What holds a job up. The first are the resources of its grant. */
enum job_limit {
	LIMIT_NO_GRANT = RESOURCES,
	LIMIT_DEVICES,
	LIMIT_ROOM,
	LIMIT_UNFOUND,
	JOB_LIMITS
};

#define WORK_FIELDS(F, T)     \
	F(T, uint64, objects) \
	F(T, uint64, bytes)
CODEC_STRUCT(work, WORK_FIELDS);

/* The background work of one PG in one interval, as its application master sees it. */
#define JOB_REPORT_FIELDS(F, T)                                               \
	F(T, pg_id, pg)                                                       \
	F(T, epoch, interval)                                                 \
	F(T, uint8, kind)                                                     \
	F(T, uint8, risk)                                                     \
	F(T, uint8, limit)                                                    \
	F(T, flag, finished)                                                  \
	F(T, uint32, wanted) /* how many containers it could use */           \
	F(T, uint32, bytes_per_op)                                            \
	F(T, osd_id_list, targets) /* the other OSDs that it writes to */     \
	F(T, osd_id_list, sources) /* of which one must send what it lacks */ \
	F(T, work, done)                                                      \
	F(T, work, left)
CODEC_STRUCT(job_report, JOB_REPORT_FIELDS);

#define NODE_REPORT_FIELDS(F, T)                                                \
	F(T, epoch, up_from)                                                    \
	F(T, uint64, sent_ns)                                                   \
	F(T, uint64, obeyed) /* the sequence of the grants that are in force */ \
	F(T, resources, capacity)                                               \
	F(T, resources, offered) /* what its clients leave */                   \
	F(T, job_report_list, jobs)                                             \
	F(T, resources, expected) /* the rates that work is likely to reach within that offer */
CODEC_STRUCT(node_report, NODE_REPORT_FIELDS);

/* The sum of a job's containers. */
#define JOB_GRANT_FIELDS(F, T)  \
	F(T, pg_id, pg)         \
	F(T, epoch, interval)   \
	F(T, resources, amount) \
	F(T, osd_id, source)    \
	F(T, flag, unplaced) /* no container can come, so it takes turns at the minimum */
CODEC_STRUCT(job_grant, JOB_GRANT_FIELDS);

/* A job that is left out has nothing. */
#define NODE_GRANTS_FIELDS(F, T)                                          \
	F(T, uint64, sequence)                                            \
	F(T, uint64, report_sent_ns)                                      \
	F(T, flag, revokes) /* others wait to hear that this is obeyed */ \
	F(T, job_grant_list, grants)
CODEC_STRUCT(node_grants, NODE_GRANTS_FIELDS);

#define SCHED_MESSAGES(X)           \
	X(NODE_REPORT, node_report) \
	X(NODE_GRANTS, node_grants)
