#include "osd/store/usage.h"

#include <uthash.h>

#include "osd/store/scratch.h"

/* The index's bitmap has the blocks that the index names, and none of a later layer. */
struct bitmap_page {
	uint64_t number;
	struct {
		uint8_t used[BITMAP_PAGE_BYTES];
		uint8_t shared[BITMAP_PAGE_BYTES]; /* not stored while it is empty */
	} bits;
	UT_hash_handle hh;
};

struct share {
	uint64_t address;
	uint32_t further, stored; /* users beyond two: now, and in the index */
	UT_hash_handle hh;
};

void usage_destroy(struct usage *usage)
{
	struct bitmap_page *page = usage->pages;
	struct share *share = usage->shares;

	HASH_CLEAR(hh, usage->pages);
	for (struct bitmap_page *next; page; page = next) {
		next = page->hh.next;
		free(page);
	}
	HASH_CLEAR(hh, usage->shares);
	for (struct share *next; share; share = next) {
		next = share->hh.next;
		free(share);
	}
	free(usage->released.items);
}

/* Makes the page of an address `last_page`. */
static int open_page(struct usage *usage, uint64_t address)
{
	uint64_t number = address / BITMAP_PAGE_BLOCKS;
	bytes_t stored;

	if (!usage->last_page || usage->last_page->number != number)
		HASH_FIND(hh, usage->pages, &number, sizeof(number), usage->last_page);
	if (usage->last_page)
		return 0;

	struct bitmap_page *page = NEW(struct bitmap_page);
	int err = usage->index ? index_get(usage->index, index_section(TABLE_BITMAP, number),
					   NO_KEY, &stored)
			       : -ENOENT;

	page->number = number;
	HASH_ADD(hh, usage->pages, number, sizeof(page->number), page);
	must(page->hh.tbl);
	usage->last_page = page;
	if (err)
		return err == -ENOENT ? 0 : err;
	if (!bitmap_page_is_valid(stored))
		return -EBADMSG;
	bytes_copy(&page->bits, stored);
	return 0;
}

static int open_share(struct usage *usage, uint64_t address, struct share **opened)
{
	HASH_FIND(hh, usage->shares, &address, sizeof(address), *opened);
	if (*opened)
		return 0;

	struct share *share = *opened = NEW(struct share);
	int err = usage->index
			  ? index_get_record(usage->index, index_section(TABLE_SHARES, address),
					     NO_KEY, &uint32_codec, &share->stored)
			  : -ENOENT;

	share->address = address;
	share->further = share->stored;
	HASH_ADD(hh, usage->shares, address, sizeof(share->address), share);
	must(share->hh.tbl);
	return err == -ENOENT ? 0 : err;
}

int usage_count(struct usage *usage, uint64_t address, uint64_t *users)
{
	uint32_t bit = address % BITMAP_PAGE_BLOCKS;
	struct share *share;
	int err = open_page(usage, address);

	*users = !err && isset(usage->last_page->bits.used, bit);
	if (!*users || isclr(usage->last_page->bits.shared, bit))
		return err;
	err = open_share(usage, address, &share);
	*users = 2 + (uint64_t)share->further;
	return err;
}

/* Adds a user or takes one away. */
static int change_users(struct usage *usage, uint64_t address, bool adds)
{
	uint32_t bit = address % BITMAP_PAGE_BLOCKS;
	struct share *share;
	uint64_t users;

	if (address == ADDRESS_HOLE || address == ADDRESS_DAMAGED)
		return 0;

	int err = usage_count(usage, address, &users);
	uint64_t nth = users + adds; /* the user that comes or goes */

	if (err || !nth || (adds && users && !usage->may_share))
		return err ? err : -EBADMSG;
	if (nth > 2) {
		err = open_share(usage, address, &share);
		share->further += adds ? 1 : -1;
		return err;
	}

	uint8_t *bits = nth == 1 ? usage->last_page->bits.used : usage->last_page->bits.shared;

	bits[bit / 8] ^= 1 << bit % 8;
	if (nth == 1 && !adds)
		block_runs_add(&usage->released, address);
	return 0;
}

int usage_add(struct usage *usage, uint64_t address)
{
	return change_users(usage, address, true);
}

int usage_drop(struct usage *usage, uint64_t address)
{
	return change_users(usage, address, false);
}

static int release_unused(struct usage *usage, block_run_list_t runs)
{
	FOR_EACH(run, runs) {
		for (uint64_t address = run->address; address < run->address + run->count;
		     address++) {
			int err = open_page(usage, address);

			if (err)
				return err;
			if (isclr(usage->last_page->bits.used, address % BITMAP_PAGE_BLOCKS))
				block_runs_add(&usage->released, address);
		}
	}
	return 0;
}

static void put_page(struct index *index, const struct bitmap_page *page)
{
	static const uint8_t none[BITMAP_PAGE_BYTES];
	bool shares = memcmp(page->bits.shared, none, sizeof(none)) != 0;

	index_put(index, index_section(TABLE_BITMAP, page->number), NO_KEY,
		  bytes_of(&page->bits, shares ? sizeof(page->bits) : sizeof(page->bits.used)));
}

static void put_share(struct index *index, const struct share *share)
{
	struct prefix key = index_section(TABLE_SHARES, share->address);

	if (share->further == share->stored)
		return;
	if (share->further)
		index_put_record(index, key, NO_KEY, &uint32_codec, &share->further);
	else
		index_delete(index, key, NO_KEY);
}

int usage_finish(struct usage *usage, block_run_list_t placed)
{
	int err = 0;

	/* A copy may have taken up a block after its last user let go of it. */
	if (usage->may_share) {
		block_run_list_t dropped = usage->released;

		usage->released = (block_run_list_t){ 0 };
		err = release_unused(usage, dropped);
		free(dropped.items);
	}
	/* Blocks that were placed and then overwritten within the layer never reach the index. */
	if (!err)
		err = release_unused(usage, placed);
	for (const struct bitmap_page *page = usage->pages; page; page = page->hh.next)
		put_page(usage->index, page);
	for (const struct share *share = usage->shares; share; share = share->hh.next)
		put_share(usage->index, share);
	return err;
}
