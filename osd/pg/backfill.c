#include "osd/pg/backfill.h"

#include "common/base/object_key.h"

static void move_to(struct backfill *backfill, bytes_t cursor, bool past)
{
	backfill->compared_to.length = 0;
	builder_append(&backfill->compared_to, cursor.data, cursor.length);
	builder_append(&backfill->compared_to, "", past);
	if (backfill->compared_to.failed)
		out_of_memory();
}

void backfill_start(struct backfill *backfill, bytes_t last_backfill)
{
	backfill->phase = BACKFILL_IDLE;
	move_to(backfill, last_backfill, false);
}

void backfill_free(struct backfill *backfill)
{
	builder_free(&backfill->compared_to);
	missing_clear(&backfill->pending);
}

static bool is_clone(bytes_t key)
{
	struct object_name name;

	return !object_key_parse(key, &name) && name.snap != SNAP_HEAD;
}

static void add_pending(struct backfill *backfill, bytes_t object)
{
	missing_need(&backfill->pending, (missing_t){ .object = object });
}

bool backfill_covers(const struct backfill *backfill, bytes_t object)
{
	return backfill->phase == BACKFILL_NOT_NEEDED || backfill->compared_all ||
	       bytes_compare(object, builder_bytes(&backfill->compared_to)) < 0;
}

bool backfill_note_write(struct backfill *backfill, bytes_t object)
{
	if (backfill_covers(backfill, object))
		return !missing_find(&backfill->pending, object);
	/* The page that is being read will not show this write. */
	if (backfill->phase == BACKFILL_LISTING)
		add_pending(backfill, object);
	return false;
}

void backfill_start_listing(struct backfill *backfill, const struct missing_set *own_missing,
			    uint64_t log_counter)
{
	backfill->phase = BACKFILL_LISTING;
	backfill->compared_counter = log_counter;
	for (struct missing_item *item =
		     missing_seek(own_missing, builder_bytes(&backfill->compared_to));
	     item; item = missing_next(item))
		add_pending(backfill, item->missing.object);
}

bool backfill_note_joint_write(struct backfill *backfill, bytes_list_t written, bytes_t source)
{
	bool in_full = !source.length || !missing_find(&backfill->pending, source);

	FOR_EACH(key, written)
		in_full &= backfill_note_write(backfill, *key);
	FOR_EACH(key, written)
		if (!in_full && backfill_covers(backfill, *key))
			add_pending(backfill, *key);
	return in_full;
}

bool backfill_round_page(struct backfill_page *page)
{
	listed_object_list_t *objects = &page->objects;
	bytes_t last = objects->count ? objects->items[objects->count - 1].key : (bytes_t){ 0 };

	if (!page->more || !is_clone(last))
		return true;
	while (objects->count && object_keys_are_kin(objects->items[objects->count - 1].key, last))
		objects->count--;
	return objects->count;
}

/* The window ends with the first page that ends, at the place of that object's head. */
static void bound_window(struct backfill *backfill, struct backfill_page ours,
			 struct backfill_page theirs)
{
	const listed_object_t *last = NULL;
	struct backfill_page pages[] = { ours, theirs };

	for (struct backfill_page *page = pages; page < pages + ARRAY_SIZE(pages); page++) {
		if (!page->more || !page->objects.count)
			continue;

		const listed_object_t *end = &page->objects.items[page->objects.count - 1];

		if (!last || bytes_compare(end->key, last->key) < 0)
			last = end;
	}
	backfill->compared_all = !last;
	if (last) {
		uint8_t room[MAX_KEY_BYTES];

		move_to(backfill,
			is_clone(last->key) ? object_key_at(last->key, SNAP_HEAD, room) : last->key,
			true);
		missing_remove_from(&backfill->pending, builder_bytes(&backfill->compared_to));
	}
}

void backfill_compare(struct backfill *backfill, struct backfill_page ours,
		      struct backfill_page theirs)
{
	for (uint32_t a = 0, b = 0; a < ours.objects.count || b < theirs.objects.count;) {
		int order = a == ours.objects.count ? 1
			    : b == theirs.objects.count
				    ? -1
				    : bytes_compare(ours.objects.items[a].key,
						    theirs.objects.items[b].key);

		if (order > 0)
			add_pending(backfill, theirs.objects.items[b].key);
		else if (order < 0 || !eversion_equal(ours.objects.items[a].version,
						      theirs.objects.items[b].version))
			add_pending(backfill, ours.objects.items[a].key);
		a += order <= 0;
		b += order >= 0;
	}
	bound_window(backfill, ours, theirs);
	FOR_EACH(object, ours.objects)
		backfill->passed += backfill_covers(backfill, object->key);
	backfill->phase = BACKFILL_COPYING;
}
