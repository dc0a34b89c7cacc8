/* One operation on an object or a PG, over all of its resends. */
#pragma once

#include <bsd/sys/queue.h>
#include <uthash.h>

#include "common/base/buf.h"
#include "common/msg/client_messages.h"

/* The caller's. It stays in place, with all that it points to, until `done` or a cancel. */
struct request {
	/* An object's key; or none, and a PG. A listing goes to the pool's PG that has its cursor.
	 */
	bytes_t object;
	pg_id_t pg;
	op_step_list_t steps;
	struct chain data; /* slices without a buffer are borrowed */
	uint64_t mtime_ns;
	snap_context_t snap;
	/* Optional. Large data of a reply may land here, if it fits, and `data` then points here.
	 */
	void *landing;
	size_t landing_length;
	/*
	 * The reply and its data are borrowed for the call. One that the client makes up has only a
	 * result: -ENOENT without the pool or PG, -ENOMEM, or -ETIMEDOUT with the outcome unknown.
	 */
	void (*done)(struct request *request, const osd_op_reply_t *reply,
		     const struct chain *data);
	bool full_try; /* without room it fails, and does not wait */

	/* The rest is the tracker's, which also sets `pg` and `pg_count` for each attempt. */
	bool writes, lingers, held, due;
	uint64_t tid, submitted_ns;
	uint64_t first_sent_ns; /* of the attempts that may have run; 0 if there are none */
	uint32_t attempt, pg_count;
	osd_id_t osd;		    /* the primary, or NO_OSD */
	osd_id_t sent_to;	    /* where the latest attempt went, or NO_OSD */
	int error;		    /* why it must fail */
	int deferral;		    /* why an OSD turned its latest answered attempt away, or 0 */
	struct requests *parked_in; /* until it is sent again */
	struct target *target;
	struct object_queue *queue;
	TAILQ_ENTRY(request) link; /* among the held, the parked or the due */
	TAILQ_ENTRY(request) in_target, in_writes;
	UT_hash_handle hh;
};
