#include "osd/pg/dups.h"

#include <endian.h>
#include <uthash.h>

struct kept_dup {
	dup_t dup;
	uint64_t since_ns;
	bool is_record;
};

struct dup_client {
	uint64_t client, oldest_tid;
	struct {
		struct kept_dup *items; /* sorted by tid */
		uint32_t count;
	} kept;
	UT_hash_handle hh;
};

static struct dup_client *find_client(const struct dups *dups, uint64_t id)
{
	struct dup_client *client = dups->latest;

	if (!client || client->client != id)
		HASH_FIND(hh, dups->clients, &id, sizeof(id), client);
	return client;
}

static struct dup_client *need_client(struct dups *dups, uint64_t id)
{
	struct dup_client *client = find_client(dups, id);

	if (!client) {
		client = NEW(struct dup_client);
		client->client = id;
		HASH_ADD(hh, dups->clients, client, sizeof(id), client);
		must(client->hh.tbl);
	}
	dups->latest = client;
	return client;
}

/* The place of the first answer that is not below `tid`. */
static uint32_t place_of(const struct dup_client *client, uint64_t tid)
{
	uint32_t low = 0, high = client->kept.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (client->kept.items[middle].dup.request.tid < tid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct kept_dup *find(const struct dup_client *client, uint64_t tid)
{
	uint32_t place = client ? place_of(client, tid) : 0;

	if (!client || place == client->kept.count ||
	    client->kept.items[place].dup.request.tid != tid)
		return NULL;
	return &client->kept.items[place];
}

static void edit_record(struct pg_actions *out, request_id_t request, const dup_t *value)
{
	uint64_t name[] = { htobe64(request.client), htobe64(request.tid) };

	if (out)
		actions_edit_record(out, RECORD_DUP, bytes_of(name, sizeof(name)), &dup_codec,
				    value);
}

static void drop_run(struct dups *dups, struct dup_client *client, uint32_t first, uint32_t count,
		     struct pg_actions *out)
{
	if (!count)
		return;

	struct kept_dup *run = client->kept.items + first;

	for (uint32_t i = 0; i < count; i++)
		if (run[i].is_record)
			edit_record(out, run[i].dup.request, NULL);
	client->kept.count -= count;
	dups->count -= count;
	memmove(run, run + count, (client->kept.count - first) * sizeof(*run));
}

static void keep(struct dups *dups, struct dup_client *client, struct kept_dup kept)
{
	uint32_t place = place_of(client, kept.dup.request.tid);

	if (find(client, kept.dup.request.tid))
		return;
	APPEND(client->kept, kept);
	memmove(client->kept.items + place + 1, client->kept.items + place,
		(client->kept.count - 1 - place) * sizeof(kept));
	client->kept.items[place] = kept;
	dups->count++;
}

enum dup_verdict dups_check(const struct dups *dups, request_id_t request, uint64_t oldest_tid,
			    bool crowded, const dup_t **answer)
{
	const struct dup_client *client = find_client(dups, request.client);
	const struct kept_dup *kept = find(client, request.tid);

	if (kept) {
		*answer = &kept->dup;
		return DUP_ANSWERED;
	}
	if (client && request.tid < client->oldest_tid)
		return DUP_FINISHED;

	/* A known client's oldest request always passes: finishing it is what frees the others. */
	bool frees_room = client && (request.tid <= oldest_tid || place_of(client, oldest_tid));

	return (!crowded && dups->count < MAX_DUPS_PER_PG) || frees_room ? DUP_NEW : DUP_NO_ROOM;
}

dup_t dup_of_entry(const log_entry_t *entry)
{
	eversion_t shown = entry->kind == ENTRY_RESULT ? entry->prior_version : entry->version;

	return (dup_t){ entry->request, entry->version, shown.counter, entry->result,
			entry->failed_step };
}

void dups_note_entry(struct dups *dups, const log_entry_t *entry, uint64_t now_ns,
		     struct pg_actions *out)
{
	/* What an OSD writes by itself is never resent. */
	if (entry->kind == ENTRY_LOST || !entry->request.tid)
		return;

	struct dup_client *client = need_client(dups, entry->request.client);

	client->oldest_tid = MAX(client->oldest_tid, entry->oldest_tid);
	drop_run(dups, client, 0, place_of(client, client->oldest_tid), out);
	keep(dups, client, (struct kept_dup){ dup_of_entry(entry), now_ns, false });
}

void dups_note_trimmed(struct dups *dups, const log_entry_t *entry, struct pg_actions *out)
{
	struct kept_dup *kept = find(find_client(dups, entry->request.client), entry->request.tid);

	if (kept) {
		kept->is_record = true;
		edit_record(out, entry->request, &kept->dup);
	}
}

void dups_note_undone(struct dups *dups, const log_entry_t *entry)
{
	struct dup_client *client = find_client(dups, entry->request.client);

	if (find(client, entry->request.tid))
		drop_run(dups, client, place_of(client, entry->request.tid), 1, NULL);
}

void dups_adopt(struct dups *dups, const dup_t *dup, uint64_t now_ns, struct pg_actions *out)
{
	keep(dups, need_client(dups, dup->request.client), (struct kept_dup){ *dup, now_ns, true });
	edit_record(out, dup->request, dup);
}

dup_list_t dups_beyond_log(const struct dups *dups)
{
	dup_list_t list = { 0 };

	for (const struct dup_client *client = dups->clients; client; client = client->hh.next)
		FOR_EACH(kept, client->kept)
			if (kept->is_record)
				APPEND(list, kept->dup);
	return list;
}

void dups_refresh(struct dups *dups, request_id_t request, uint64_t now_ns)
{
	struct kept_dup *kept = find(find_client(dups, request.client), request.tid);

	if (kept)
		kept->since_ns = now_ns;
}

void dups_expire(struct dups *dups, uint64_t now_ns, struct pg_actions *out)
{
	struct dup_client *client, *next;

	dups->latest = NULL;
	HASH_ITER(hh, dups->clients, client, next) {
		uint32_t expired = 0;

		while (expired < client->kept.count &&
		       now_ns - client->kept.items[expired].since_ns > RESULT_RETENTION_NS)
			expired++;
		drop_run(dups, client, 0, expired, out);
		if (client->kept.count)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table goes last */
		HASH_DEL(dups->clients, client);
		free(client->kept.items);
		free(client);
	}
}
