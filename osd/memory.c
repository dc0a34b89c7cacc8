/*
 * A message or a read that is larger than its whole budget is still served. The cache makes room
 * for it, and gets the room back once such traffic has ended.
 */
#include "osd/daemon.h"

#define TRIM_EVERY_NS SECONDS(1)
#define LEAST_REST_BYTES MIB(56)

/* Less is not worth the page faults that follow a trim. */
enum {
	LEAST_TRIM_BYTES = 8 << 20
};

/* The rest is for requests in flight, the PG logs, and the program and its libraries. */
uint64_t memory_for_store(uint64_t target_bytes)
{
	return target_bytes - MIN(MAX(target_bytes / 4, LEAST_REST_BYTES), target_bytes / 2);
}

static uint64_t overdraft(const struct osd *osd)
{
	const struct pg_service *service = &osd->service;
	uint64_t read_bytes = service->pinned_bytes;
	const struct client *client;

	LIST_FOREACH(client, &service->clients, link)
		read_bytes += client->connection ? connection_backlog(client->connection) : 0;
	return messenger_outsize_bytes(osd->messenger) +
	       (read_bytes - MIN(read_bytes, service->options->osd_memory_target / 8));
}

void memory_make_room(struct osd *osd)
{
	struct loan *loan = &osd->loan;
	uint64_t needed = overdraft(osd), now = io_now(osd->service.io);
	bool grows = needed >= loan->bytes + LEAST_TRIM_BYTES;

	loan->recent_bytes = MAX(loan->recent_bytes, needed);
	loan->bytes = MAX(loan->bytes, needed);
	store_lend_cache(osd->service.store, loan->bytes);
	if (grows || (needed >= LEAST_TRIM_BYTES && now - loan->trimmed_ns >= TRIM_EVERY_NS)) {
		loan->trimmed_ns = now;
		buf_trim_heap();
	}
}

void memory_take_back(struct osd *osd)
{
	osd->loan.bytes = osd->loan.recent_bytes;
	osd->loan.recent_bytes = 0;
	memory_make_room(osd);
}
