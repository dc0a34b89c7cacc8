/*
 * Lists a pool a page at a time. The cursor runs through the pool's keys, and each page comes from
 * whichever PG has the cursor then, so a new primary or a split repeats and skips nothing.
 */
#include <endian.h>

#include "client/api/call.h"

struct listing {
	struct ioctx *io;
	char nspace[MAX_NAMESPACE_BYTES + 1];
	struct pair_iterator page;
	uint32_t position;
	bytes_t cursor; /* where the next page starts, in `room` */
	uint8_t room[MAX_KEY_BYTES + 1];
	struct call call;
};

static bool is_at_end(const struct listing *listing)
{
	return object_key_pool(listing->cursor) != listing->io->pool;
}

static int deliver_page(struct call *call, const osd_op_reply_t *reply,
			const struct chain *data UNUSED)
{
	struct listing *listing = container_of(call, struct listing, call);

	if (reply->result < 0)
		return reply->result;
	if (reply->steps.count != 1)
		return -EBADMSG;

	const step_result_t *page = reply->steps.items;
	struct key_range range = pg_key_range(call->request.pg, call->request.pg_count);
	bytes_t cursor = page->more ? page->cursor : RANGE_END(range);

	if (cursor.length > sizeof(listing->room) || bytes_compare(cursor, listing->cursor) <= 0)
		return -EBADMSG;

	int err = pair_iterator_fill(&listing->page, page->pairs);

	if (!err)
		listing->cursor = bytes_copy(listing->room, cursor);
	return err;
}

static int fetch_page(struct listing *listing)
{
	op_step_t step = STEP(PG_LIST, .key = listing->cursor, .length = MAX_PAGE_ENTRIES);

	if (strcmp(listing->nspace, LIBRADOS_ALL_NSPACES) == 0)
		step.flags = STEP_ALL_NAMESPACES;
	else
		step.value = bytes_of_string(listing->nspace);
	listing->call =
		(struct call){ .request = { .pg.pool = listing->io->pool, .steps = { &step, 1 } },
			       .deliver = deliver_page };
	return call_run(listing->io->engine, &listing->call);
}

uint32_t rados_nobjects_list_seek(rados_list_ctx_t list, uint32_t position)
{
	struct listing *listing = list;
	uint64_t start = htobe64((uint64_t)listing->io->pool << 32 | position);

	listing->cursor = bytes_copy(listing->room, bytes_of(&start, sizeof(start)));
	listing->page.next = listing->page.pairs.count;
	return listing->position = position;
}

uint32_t rados_nobjects_list_get_pg_hash_position(rados_list_ctx_t list)
{
	return ((struct listing *)list)->position;
}

int rados_nobjects_list_open(rados_ioctx_t io, rados_list_ctx_t *list)
{
	struct listing *listing = calloc(1, sizeof(*listing));
	int err = listing ? rados_ioctx_get_namespace(io, listing->nspace, sizeof(listing->nspace))
			  : -ENOMEM;

	if (err < 0) {
		free(listing);
		return err;
	}
	listing->io = ioctx_ref(io);
	rados_nobjects_list_seek(listing, 0);
	*list = listing;
	return 0;
}

static void give(bytes_t part, const char **text, size_t *length)
{
	if (text)
		*text = (const char *)part.data;
	if (length)
		*length = part.length;
}

int rados_nobjects_list_next2(rados_list_ctx_t list, const char **object, const char **locator,
			      const char **nspace, size_t *object_length, size_t *locator_length,
			      size_t *nspace_length)
{
	struct listing *listing = list;
	struct pair_iterator *page = &listing->page;
	struct object_name name;

	while (page->next == page->pairs.count) {
		int err = is_at_end(listing) ? -ENOENT : fetch_page(listing);

		if (err)
			return err;
	}

	bytes_t key = page->pairs.items[page->next++].key;

	if (object_key_parse(key, &name))
		return -EBADMSG;
	listing->position = object_key_hash(key);
	give(name.name, object, object_length);
	give(name.locator.length ? name.locator : (bytes_t){ 0 }, locator, locator_length);
	give(name.nspace, nspace, nspace_length);
	return 0;
}

int rados_nobjects_list_next(rados_list_ctx_t list, const char **object, const char **locator,
			     const char **nspace)
{
	return rados_nobjects_list_next2(list, object, locator, nspace, NULL, NULL, NULL);
}

void rados_nobjects_list_close(rados_list_ctx_t list)
{
	struct listing *listing = list;

	if (!listing)
		return;
	free(listing->page.pairs.items);
	ioctx_unref(listing->io);
	free(listing);
}
