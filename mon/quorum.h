/* Runs Raft: connects it to the other monitors, and saves its output before any of it is sent. */
#pragma once

#include "common/msg/messenger.h"
#include "mon/awake_clock.h"
#include "mon/storage.h"

/* Either end may connect. Messages go the way that the last one came. */
struct link {
	struct quorum *quorum; /* NULL until it is first used */
	member_id_t member;
	addr_t addr; /* where it last said that it is, until that fails; else the roster's counts */
	struct connection *outgoing, *incoming, *working;
	uint64_t unanswered_ns; /* since when a request has had no answer, or 0 */
};

/* Carries announcements to an address, whoever is there. */
struct herald {
	addr_t addr;
	struct connection *connection;
};

struct quorum {
	/* Set by its owner, who also opens the storage and starts Raft. */
	struct io *io;
	struct awake_clock *clock;
	struct messenger *messenger;
	struct io_task *changed; /* deferred whenever Raft may have moved */
	guid_t fsid;
	struct {
		addr_t items[MAX_MONS];
		uint32_t count;
	} mon_host;
	secret_t secret;
	struct storage storage;
	struct raft raft;

	struct link links[2 * MAX_MONS]; /* to members, and to those that were or would be */
	unsigned next_link;
	struct herald heralds[2 * MAX_MONS];
	uint64_t announced_ns;
	bool writing;
	struct raft_output output;
	struct kv_batch batch;
	struct io_work write;
	int write_result; /* once this is an error, nothing more is saved or sent */
	struct error write_error;
};

/*
 * Takes over a connection that has proved the monitors' key and sent this. -ESTALE says that it
 * wants another store of this monitor.
 */
int quorum_accept(struct quorum *quorum, struct connection *connection, const raft_hello_t *hello,
		  struct error *error);
/* With the monitors' key. */
struct connection *quorum_connect(struct quorum *quorum, const addr_t *addr,
				  const struct connection_handlers *handlers, void *owner);
int quorum_hear(struct quorum *quorum, const raft_announce_t *announce, struct error *error);
void quorum_tick(struct quorum *quorum);
/* Saves and sends Raft's output, unless the last one is still being saved. */
void quorum_flush(struct quorum *quorum);
void quorum_free(struct quorum *quorum);
