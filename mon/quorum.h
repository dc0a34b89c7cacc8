/* Runs Raft: connects it to the other monitors, and saves its output before any of it is sent. */
#pragma once

#include "common/msg/messenger.h"
#include "mon/awake_clock.h"
#include "mon/storage.h"

/* Either end may connect. Messages go the way that the last one came. */
struct link {
	struct quorum *quorum;
	struct connection *outgoing, *incoming, *working;
	uint64_t unanswered_ns; /* since when a request has had no answer, or 0 */
};

struct quorum {
	/* Set by its owner, who also opens the storage and starts Raft. */
	struct io *io;
	struct awake_clock *clock;
	struct messenger *messenger;
	struct io_task *changed; /* deferred whenever Raft may have moved */
	guid_t fsid;
	addr_t addrs[MAX_MONS];
	secret_t secret;
	struct storage storage;
	struct raft raft;

	struct link links[MAX_MONS];
	bool writing;
	struct raft_output output;
	struct kv_batch batch;
	struct io_work write;
	int write_result; /* once this is an error, nothing more is saved or sent */
	struct error write_error;
};

/* Takes over a connection that has proved the monitors' key and sent this. */
int quorum_accept(struct quorum *quorum, struct connection *connection, const raft_hello_t *hello,
		  struct error *error);
/* With the monitors' key. */
struct connection *quorum_connect(struct quorum *quorum, int rank,
				  const struct connection_handlers *handlers, void *owner);
void quorum_tick(struct quorum *quorum);
/* Saves and sends Raft's output, unless the last one is still being saved. */
void quorum_flush(struct quorum *quorum);
void quorum_free(struct quorum *quorum);
