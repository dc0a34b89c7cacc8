/*
 * Decides where and when each request is sent, and which reply counts. Pure: events make requests
 * due, and the owner takes them with tracker_next. A request costs the same however many there are;
 * a map or a reset costs one pass over them.
 *
 * A resent write is recognised, but a resent read runs again, and would see later writes. So a
 * write is held until the earlier reads of its object are answered, and holds up whatever follows
 * it. A request that lingers at the OSD holds up nothing, keeps no answers there, and has no
 * timeout.
 *
 * An OSD defers a write that has no room, and with it all that follows on the same object, since
 * each request names the write before it. The first is tried again now and then, and the others
 * when their turn comes.
 */
#pragma once

#include "client/request.h"
#include "common/map/placement.h"

TAILQ_HEAD(requests, request);

struct tracker {
	const osdmap_t *map;
	uint64_t last_tid;
	struct request *requests; /* by tid, and in that order */
	struct target *targets;
	struct object_queue *queues;
	struct requests due, awaiting_room;
};

void tracker_init(struct tracker *tracker);
void tracker_free(struct tracker *tracker);

/* Returns 0 or -ENOMEM. */
int tracker_add(struct tracker *tracker, struct request *request, uint64_t now_ns);
void tracker_remove(struct tracker *tracker, struct request *request);

/* The map is borrowed until the next. */
void tracker_set_map(struct tracker *tracker, const osdmap_t *map);
/* Whatever was sent to this OSD, or was passed over, is lost: its requests are due again. */
void tracker_resend(struct tracker *tracker, osd_id_t osd);

/*
 * Takes a request that is due, or gives NULL. With an `error` it is to be failed and removed.
 * Otherwise it is to be stamped and sent to its `osd`, or passed over until a tracker_resend.
 */
struct request *tracker_next(struct tracker *tracker, uint64_t now_ns);
osd_op_t tracker_stamp(struct tracker *tracker, struct request *request, uint64_t now_ns);

/* The request that this reply answers, or NULL if it is not to its latest attempt. */
struct request *tracker_match(const struct tracker *tracker, osd_id_t from,
			      const osd_op_reply_t *reply);

/* The matched reply was a deferral, with this result. */
void tracker_defer(struct tracker *tracker, struct request *request, int why);
/* Makes due the request that has awaited room for longest since its last try, if there is one. */
void tracker_probe_room(struct tracker *tracker);
/* Removes a request that an OSD has answered. If that took waiting for room, others try too. */
void tracker_finish(struct tracker *tracker, struct request *request);

static inline struct request *tracker_oldest(const struct tracker *tracker)
{
	struct request *oldest = tracker->requests;

	while (oldest && oldest->lingers)
		oldest = oldest->hh.next;
	return oldest;
}
