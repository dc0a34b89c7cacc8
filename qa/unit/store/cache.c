/* What the block cache takes, and what it lets go. */
#include "osd/store/cache.h"

#include "qa/unit/unit.h"

/* Each block starts with its place in the buffer. */
static void offer(struct cache *cache, struct block_run *runs, uint32_t count)
{
	size_t blocks = 0;

	for (uint32_t i = 0; i < count; i++)
		blocks += runs[i].count;

	struct buf *buf = buf_new_aligned(blocks * BLOCK_BYTES);

	for (size_t i = 0; i < blocks; i++)
		memset(buf->data + i * BLOCK_BYTES, (int)i, BLOCK_BYTES);
	cache_offer(cache, (block_run_list_t){ runs, count },
		    (struct slice){ buf, buf->data, buf->capacity });
	buf_unref(buf);
}

static int place_of(struct cache *cache, uint64_t address)
{
	struct slice found = cache_find(cache, address, false);

	return found.length ? *found.data : -1;
}

START_TEST(scattered_blocks_are_found_by_address_and_charged_until_the_last_goes)
{
	struct cache cache;

	cache_init(&cache, MIB(1));
	offer(&cache, (struct block_run[]){ { 50, 3 }, { 10, 2 } }, 2);
	cache_forget(&cache, (struct block_run){ 51, 1 });
	ck_assert_int_eq(place_of(&cache, 50), 0);
	ck_assert_int_eq(place_of(&cache, 51), -1);
	ck_assert_int_eq(place_of(&cache, 52), 2);
	ck_assert_int_eq(place_of(&cache, 11), 4);
	cache_forget(&cache, (struct block_run){ 11, 50 });
	ck_assert_uint_gt(cache.bytes, KIB(20));
	cache_set_limit(&cache, 0);
	ck_assert_int_eq(place_of(&cache, 10), -1);
	ck_assert_uint_eq(cache.bytes, 0);
	cache_destroy(&cache);
}
END_TEST

START_TEST(a_scan_does_not_empty_a_full_cache_but_a_second_miss_gets_in)
{
	struct cache cache;

	cache_init(&cache, KIB(64));
	for (uint64_t address = 1; address <= 100; address++)
		offer(&cache, &(struct block_run){ address, 1 }, 1);
	ck_assert_int_eq(place_of(&cache, 1), 0);
	ck_assert_int_eq(place_of(&cache, 100), -1);
	offer(&cache, &(struct block_run){ 100, 1 }, 1);
	ck_assert_int_eq(place_of(&cache, 100), 0);
	ck_assert_int_eq(place_of(&cache, 2), -1);
	cache_destroy(&cache);
}
END_TEST

UNIT_MAIN(scattered_blocks_are_found_by_address_and_charged_until_the_last_goes,
	  a_scan_does_not_empty_a_full_cache_but_a_second_miss_gets_in)
