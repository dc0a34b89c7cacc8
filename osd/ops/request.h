/*
 * A client's request at the primary: waiting for its turn, executing, and waiting until what it saw
 * is stable. Only the first request of an object may execute, so none overtakes an older one, and a
 * request that is woken repeats every check.
 */
#pragma once

#include "osd/ops/client.h"
#include "osd/ops/object.h"
#include "osd/ops/steps.h"

struct request {
	struct pg_work work;
	struct client *client;
	uint64_t cost, query_cost;
	struct credit credit;
	uint32_t waited_seconds;
	osd_op_t *op;
	struct chain data;
	enum request_kind kind;
	struct object *object;	   /* NULL if it names the whole PG */
	struct snap_view *snaps;   /* NULL unless its pool has had snapshots */
	uint64_t confirm_sequence; /* the first lease request after its arrival */

	bool waiting, unstable; /* which of the PG's lists it is on */
	bool answered;		/* its reply is in `execution` */
	bool leaves_no_watchers;
	uint32_t queries;	/* in flight */
	uint32_t repairs;	/* that it has waited for */
	struct object *damaged; /* the object or clone whose repair it waits for */
	uint64_t needs_counter; /* it replies once the log is stable up to here */
	store_room_t growth;
	uint64_t executed_ns;
	struct stages stages;
	uint32_t data_bytes;
	void *kept; /* for free(): what the execution borrows until the reply */
	TAILQ_ENTRY(request) pg_link, object_link;

	struct execution execution;
	struct step_state states[];
};

/* The OSD has the request's map. It takes the data and the credit. */
void requests_receive(struct client *client, struct message *message);
/*
 * Call it each second, and then requests_wake. So that a stuck PG cannot shut the others out, the
 * clients whose requests sit on wanted credit are closed. They resend, at the back of the queue.
 */
void requests_shed(struct pg *pg);

/* Tries every waiting request again, in order of arrival. */
void requests_wake(struct pg *pg);
void requests_wake_blocked(struct pg_service *service);
/* Tries an object's requests, then its claim. The caller has a reference. */
void requests_run_object(struct object *object);
/* The stable version has risen. */
void requests_note_stable(struct pg *pg);
/* Call it every few seconds. */
void requests_expire_answers(struct pg_service *service, uint64_t now_ns);
/* Peering has restarted. Clients resend. */
void requests_drop_all(struct pg *pg);

/* NULL if it is other work, or its interval has ended. */
struct request *request_of_work(struct pg_work *work);

/* For the other kinds of request. */

/* Starts the query of that step. The request goes on when all are answered. */
void request_query(struct request *request, uint32_t index);

/* A query that counted among those of a waiting request is answered. */
void request_resume(struct request *request);

/* listing.c */
void listing_start(struct request *request);
void listing_answer(struct request *request);

/* command.c. Only a command that changes objects waits as a write does. */
bool pg_command_writes(const struct request *request);
void pg_command_run(struct request *request);
