#include "osd/pg/backfill.h"

#include "common/base/object_key.h"
#include "qa/unit/unit.h"

static struct backfill backfill;

/* Each object is a letter and then a digit, its version. */
static struct backfill_page page_of(const char *text, listed_object_t *room, bool more)
{
	struct backfill_page page = { { room, 0 }, more };

	for (; *text; text += 2)
		room[page.objects.count++] =
			(listed_object_t){ bytes_of(text, 1), { 1, text[1] - '0' } };
	return page;
}

static void assert_pending(const char *expected)
{
	char found[16] = "";

	MISSING_FOREACH(item, &backfill.pending)
	strncat(found, (const char *)item->missing.object.data, 1);
	ck_assert_str_eq(found, expected);
}

static bool goes_in_full(const char *object)
{
	return backfill_note_write(&backfill, bytes_of_string(object));
}

START_TEST(a_window_holds_what_differs_and_what_was_written_while_it_was_listed)
{
	listed_object_t ours[8], theirs[8];

	backfill_start(&backfill, bytes_of_string("b"));
	ck_assert(goes_in_full("a"));
	ck_assert(!goes_in_full("b"));
	backfill_start_listing(&backfill, &(struct missing_set){ 0 }, 1);
	ck_assert(!goes_in_full("f"));
	ck_assert(!goes_in_full("z"));
	backfill_compare(&backfill, page_of("b1c2d1f1h1j1", ours, true),
			 page_of("b1c1e1f1h1", theirs, true));
	assert_pending("cdef");

	ck_assert(goes_in_full("b"));
	ck_assert(!goes_in_full("c"));
	ck_assert(goes_in_full("g"));
	ck_assert(goes_in_full("h"));
	ck_assert(!goes_in_full("i"));

	missing_clear(&backfill.pending);
	backfill_compare(&backfill, page_of("j1", ours, false), page_of("", theirs, false));
	assert_pending("j");
	ck_assert(goes_in_full("z"));
	backfill_free(&backfill);
}
END_TEST

/* The locator keeps the names in order. */
static bytes_t key_of(const char *name, uint64_t snap)
{
	static uint8_t rooms[32][MAX_KEY_BYTES];
	static unsigned used;
	struct object_name parts = { .pool = 1,
				     .locator = bytes_of_string("same"),
				     .name = bytes_of_string(name),
				     .snap = snap };
	bytes_t key;

	ck_assert_int_eq(object_key_build(&parts, rooms[used++], &key), 0);
	return key;
}

START_TEST(a_window_never_parts_an_object_from_its_clones)
{
	listed_object_t listed[] = { { .key = key_of("a", 1) },
				     { .key = key_of("a", 2) },
				     { .key = key_of("b", 1) } };
	struct backfill_page too_short = { { listed, 2 }, true }, page = { { listed, 3 }, true };
	bytes_t written[] = { key_of("a", SNAP_HEAD), key_of("a", 3) };

	backfill = (struct backfill){ 0 };
	backfill_start(&backfill, (bytes_t){ 0 });
	ck_assert(!backfill_round_page(&too_short));
	ck_assert(backfill_round_page(&page));
	backfill_compare(&backfill, page, (struct backfill_page){ { listed, 1 }, false });
	ck_assert(backfill_covers(&backfill, written[0]));
	ck_assert(!backfill_covers(&backfill, listed[2].key));

	ck_assert(
		backfill_note_joint_write(&backfill, (bytes_list_t){ written, 2 }, listed[0].key));
	ck_assert_uint_eq(backfill.pending.count, 1);
	ck_assert(
		!backfill_note_joint_write(&backfill, (bytes_list_t){ written, 2 }, listed[1].key));
	ck_assert_uint_eq(backfill.pending.count, 3);
	backfill_free(&backfill);
}
END_TEST

UNIT_MAIN(a_window_holds_what_differs_and_what_was_written_while_it_was_listed,
	  a_window_never_parts_an_object_from_its_clones)
