/*
 * Lists a pool a page at a time. The cursor runs through the pool's keys, and each page comes from
 * whichever PG has the cursor then, so a new primary or a split repeats and skips nothing.
 */
#include <endian.h>

#include "client/api/call.h"

/* Any bytes are a place among the keys. */
struct cursor {
	bytes_t at; /* in `room` */
	uint8_t room[MAX_KEY_BYTES + 1];
};

struct listing {
	struct ioctx *io;
	char nspace[MAX_NAMESPACE_BYTES + 1];
	struct pair_iterator page;
	uint32_t position;
	struct cursor cursor; /* where the next page starts */
	struct call call;
};

#define HASHES (UINT64_C(1) << 32)

static void move_cursor(struct cursor *cursor, bytes_t to)
{
	if (to.data != cursor->room)
		cursor->at = bytes_copy(cursor->room, to);
}

/* To before the first key with this hash, or for HASHES to the pool's end. */
static void move_to_hash(struct cursor *cursor, const struct ioctx *io, uint64_t hash)
{
	uint64_t start = htobe64(((uint64_t)io->pool << 32) + hash);

	move_cursor(cursor, bytes_of(&start, sizeof(start)));
}

int rados_object_list_is_end(rados_ioctx_t io, rados_object_list_cursor cursor)
{
	return object_key_pool(((struct cursor *)cursor)->at) != ((struct ioctx *)io)->pool;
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

	if (cursor.length > sizeof(listing->cursor.room) ||
	    bytes_compare(cursor, listing->cursor.at) <= 0)
		return -EBADMSG;

	int err = pair_iterator_fill(&listing->page, page->pairs);

	if (!err)
		move_cursor(&listing->cursor, cursor);
	return err;
}

static int fetch_page(struct listing *listing, size_t most)
{
	op_step_t step =
		STEP(PG_LIST, .key = listing->cursor.at, .length = MIN(most, MAX_PAGE_ENTRIES));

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

	move_to_hash(&listing->cursor, listing->io, position);
	listing->page.next = listing->page.pairs.count = 0;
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
		int err = rados_object_list_is_end(listing->io, &listing->cursor)
				  ? -ENOENT
				  : fetch_page(listing, MAX_PAGE_ENTRIES);

		if (err) {
			page->next = page->pairs.count = 0;
			return err;
		}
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

/* Cursors */

static struct cursor *new_cursor(const struct ioctx *io, uint64_t hash)
{
	struct cursor *cursor = malloc(sizeof(*cursor));

	if (cursor)
		move_to_hash(cursor, io, hash);
	return cursor;
}

rados_object_list_cursor rados_object_list_begin(rados_ioctx_t io)
{
	return new_cursor(io, 0);
}

rados_object_list_cursor rados_object_list_end(rados_ioctx_t io)
{
	return new_cursor(io, HASHES);
}

void rados_object_list_cursor_free(rados_ioctx_t io UNUSED, rados_object_list_cursor cursor)
{
	free(cursor);
}

int rados_object_list_cursor_cmp(rados_ioctx_t io UNUSED, rados_object_list_cursor left,
				 rados_object_list_cursor right)
{
	int order = bytes_compare(((struct cursor *)left)->at, ((struct cursor *)right)->at);

	return (order > 0) - (order < 0);
}

int rados_nobjects_list_get_cursor(rados_list_ctx_t list, rados_object_list_cursor *cursor)
{
	const struct listing *listing = list;
	const struct pair_iterator *page = &listing->page;

	*cursor = new_cursor(listing->io, 0);
	if (!*cursor)
		return -ENOMEM;
	move_cursor(*cursor,
		    page->next ? page->pairs.items[page->next - 1].key : listing->cursor.at);
	return 0;
}

uint32_t rados_nobjects_list_seek_cursor(rados_list_ctx_t list, rados_object_list_cursor cursor)
{
	bytes_t at = ((struct cursor *)cursor)->at;
	uint32_t position = rados_nobjects_list_seek(list, object_key_hash(at));

	move_cursor(&((struct listing *)list)->cursor, at);
	return position;
}

static uint64_t hash_at(rados_ioctx_t io, struct cursor *cursor)
{
	return rados_object_list_is_end(io, cursor) ? HASHES : object_key_hash(cursor->at);
}

static void find_bound(rados_ioctx_t io, struct cursor *start, struct cursor *finish, size_t index,
		       size_t count, struct cursor *bound)
{
	uint64_t first = hash_at(io, start), span = MAX(hash_at(io, finish), first) - first;

	if (index >= count)
		move_cursor(bound, finish->at);
	else
		move_to_hash(bound, io,
			     first + (uint64_t)((unsigned __int128)span * index / count));
	if (bytes_compare(bound->at, start->at) < 0)
		move_cursor(bound, start->at);
}

/* The outputs may be the inputs. */
void rados_object_list_slice(rados_ioctx_t io, rados_object_list_cursor start,
			     rados_object_list_cursor finish, size_t index, size_t count,
			     rados_object_list_cursor *part_start,
			     rados_object_list_cursor *part_finish)
{
	struct cursor from, to;

	find_bound(io, start, finish, index, count, &from);
	find_bound(io, start, finish, MIN(index, SIZE_MAX - 1) + 1, count, &to);
	move_cursor(*part_start, from.at);
	move_cursor(*part_finish, to.at);
}

void rados_object_list_free(size_t count, rados_object_list_item *items)
{
	for (size_t i = 0; i < count; i++) {
		free(items[i].oid);
		free(items[i].nspace);
		free(items[i].locator);
		items[i] = (rados_object_list_item){ 0 };
	}
}

static int fill_item(rados_object_list_item *item, bytes_t key)
{
	struct object_name name;

	if (object_key_parse(key, &name))
		return -EBADMSG;
	*item = (rados_object_list_item){
		name.name.length,
		strdup((const char *)name.name.data),
		name.nspace.length,
		strdup((const char *)name.nspace.data),
		name.locator.length,
		strdup(name.locator.length ? (const char *)name.locator.data : "")
	};
	return item->oid && item->nspace && item->locator ? 0 : -ENOMEM;
}

/* Goes on until it has `most` items, and leaves the listing's cursor after the last. */
static int fill_items(struct listing *listing, bytes_t finish, size_t most,
		      rados_object_list_item *items)
{
	size_t count = 0;
	int err = 0;

	while (!err && count < most && bytes_compare(listing->cursor.at, finish) < 0 &&
	       !rados_object_list_is_end(listing->io, &listing->cursor)) {
		/* A page counts the objects of other namespaces too, so a small one is slow. */
		err = fetch_page(listing, MAX(most - count, (size_t)64));
		for (uint32_t i = 0; !err && i < listing->page.pairs.count; i++) {
			bytes_t key = listing->page.pairs.items[i].key;

			if (count == most || bytes_compare(key, finish) >= 0) {
				move_cursor(&listing->cursor, key);
				break;
			}
			err = fill_item(&items[count++], key);
		}
	}
	if (err)
		rados_object_list_free(count, items);
	return err ? err : (int)count;
}

int rados_object_list(rados_ioctx_t io, rados_object_list_cursor start,
		      rados_object_list_cursor finish, size_t most, const char *filter UNUSED,
		      size_t filter_length, rados_object_list_item *items,
		      rados_object_list_cursor *next)
{
	bytes_t end = ((struct cursor *)finish)->at;
	rados_list_ctx_t list = NULL;
	int result = filter_length ? -EOPNOTSUPP : rados_nobjects_list_open(io, &list);
	struct listing *listing = list;

	if (!listing)
		return result;
	memset(items, 0, most * sizeof(*items));
	rados_nobjects_list_seek_cursor(list, start);
	result = fill_items(listing, end, MIN(most, (size_t)INT_MAX), items);
	if (result >= 0 && next && *next)
		move_cursor(*next,
			    bytes_compare(listing->cursor.at, end) < 0 ? listing->cursor.at : end);
	rados_nobjects_list_close(list);
	return result;
}
