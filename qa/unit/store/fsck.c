/* Each kind of damage that fsck finds, done to a store that has a little of everything. */
#include "osd/store/index.h"
#include "qa/unit/store/support/rig.h"
#include <limits.h>
#include <stdio.h>

enum {
	DATA_OFFSET = JOURNAL_OFFSET + (256 << 10),
	FREE_BLOCK = 2000,
	PG = 1
};

static struct rig *rig;
static struct index tables;
static char findings[8192];

static void copy_object(const char *from, const char *to)
{
	struct store_object *source = rig_hold(rig, TEXT(from)), *copy = rig_hold(rig, TEXT(to));

	store_change(rig->store, rig->pg, copy, &(object_change_t){ .source = TEXT(from) }, NULL,
		     false);
	store_release(rig->store, copy);
	store_release(rig->store, source);
}

static void start(void)
{
	pair_t xattr = { TEXT("name"), TEXT("value") };

	rig = rig_start(rig_new(1));
	rig_write(rig, "small", 0, 5000, 's');
	rig_change(rig, "small",
		   (mutation_t){ .kind = MUTATION_SET_XATTRS, .pairs = { &xattr, 1 } }, NULL);
	rig_set_key(rig, "small", TEXT("k"), TEXT("v"));
	rig_write(rig, "large", 0, CHUNK_BYTES + 2 * BLOCK_BYTES, 'l');
	rig_write(rig, "shared", 0, BLOCK_BYTES, 'h');
	store_log_append(rig->store, rig->pg, 1, TEXT("entry"));
	store_record_put(rig->store, rig->pg, TEXT("key"), TEXT("value"));
	rig_commit(rig);
	rig_settle(rig);
	copy_object("shared", "second");
	copy_object("shared", "third");
	rig_commit(rig);
	rig_settle(rig);
}

static void note(UNUSED void *owner, const char *what)
{
	size_t used = strlen(findings);

	snprintf(findings + used, sizeof(findings) - used, "%s\n", what);
}

static struct store_census run_fsck(unsigned failing_reads)
{
	const unsigned changes = ~(1U << IO_READ);

	rig_crash(rig, CRASH_MACHINE);
	findings[0] = '\0';
	rig->config.damaged = note;
	sim_fail_disk(rig->process, (struct sim_disk_failure){ changes, 0, UINT_MAX, -EROFS });
	ck_assert_msg(!store_open(&rig->config, &rig->store, &rig->error), "%s", rig->error.text);
	sim_fail_disk(rig->process,
		      (struct sim_disk_failure){ 1U << IO_READ, 0, failing_reads, -EIO });

	struct store_census census = store_fsck(rig->store, true);

	ck_assert(!sim_step(rig->sim));
	return census;
}

static void expect(const char *finding)
{
	run_fsck(0);
	ck_assert_msg(*finding ? strstr(findings, finding) != NULL : !*findings,
		      "wanted '%s', found '%s'", finding, findings);
	rig_free(rig);
}

/* Damage to the index */

static object_record_t record_of(const char *name)
{
	object_record_t record;

	ck_assert(!index_get_record(&tables, index_table(TABLE_OBJECTS), TEXT(name),
				    &object_record_codec, &record));
	return record;
}

/* A record borrows from the index's room for values, which a put uses too. */
static void put_record(const char *name, object_record_t record)
{
	object_record_t *copy = must(codec_clone(&object_record_codec, &record));

	index_put_record(&tables, index_table(TABLE_OBJECTS), TEXT(name), &object_record_codec,
			 copy);
	free(copy);
}

#define EDIT(name, change)                                \
	do {                                              \
		object_record_t record = record_of(name); \
                                                          \
		record.change;                            \
		put_record(name, record);                 \
	} while (0)

static void point_at(uint64_t address)
{
	struct block_map map = { { { address, 0 } } };

	index_put_map(&tables, TEXT("large"), 1, &map);
}

static uint64_t shared_block(void)
{
	struct block_map map;

	ck_assert(!index_get_map(&tables, TEXT("shared"), 0, &map));
	return map.blocks[0].address;
}

static void put(enum index_table table, uint64_t number, const char *key, const char *value)
{
	index_put(&tables, index_section(table, number), TEXT(key), TEXT(value));
}

/* X(what is done, what is found) */
#define INDEX_DAMAGE(X)                                                                          \
	X(index_put(&tables, index_table(TABLE_OBJECTS), TEXT("small"), TEXT("junk")),           \
	  "'small': its record is damaged")                                                      \
	X(EDIT("small", xattrs.length--), "'small': its xattrs are damaged")                     \
	X(EDIT("small", first_map.length--), "'small': its block map at byte 0 is damaged")      \
	X(EDIT("small", size = 100), "'small': it has a block at byte 4096, where")              \
	X(EDIT("small", chunks.length = 0), "'small': it has a block at byte 0, where")          \
	X(EDIT("large", size = CHUNK_BYTES), "'large': block map 1 is left over")                \
	X(EDIT("small", omap = 0), "omap 1 belongs to no object")                                \
	X(EDIT("large", omap = 1), "omap 1 belongs to two objects")                              \
	X(EDIT("large", omap = 99), "'large': its omap has a number that is yet to be")          \
	X(point_at(SUPERBLOCKS), "'large': its block at byte 262144 is outside the data area")   \
	X(point_at(ADDRESS_DAMAGED), "'large': the block at byte 262144 is marked as lost")      \
	X(point_at(ADDRESS_HOLE), "are leaked: 0 block maps name each, and the bitmap counts 1") \
	X(point_at(FREE_BLOCK), "blocks 2000 to 2000 are in danger of reuse")                    \
	X(point_at(shared_block()), "4 block maps name each, and the bitmap counts 3")           \
	X(put(TABLE_SHARES, shared_block(), "", "junk"), "the count of the users of block")      \
	X(put(TABLE_SHARES, FREE_BLOCK, "", "\1"), "block 2000 is not shared")                   \
	X(put(TABLE_BITMAP, 0, "", "junk"), "the bitmap in /osd/index is damaged")               \
	X(put(TABLE_PGS, (uint64_t)PG << 32, "", "junk"), "the PGs in /osd/index are damaged")   \
	X(put(TABLE_RECORDS, 7, "key", "value"), "pg 0.7 is gone")                               \
	X(put(TABLE_LOGS, 8, "key", "value"), "pg 0.8 is gone")                                  \
	X(index_delete(&tables, index_table(TABLE_OBJECTS), TEXT("third")),                      \
	  "the PGs count 5 objects")

static void begin_damage(void)
{
	start();
	tables = (struct index){ .kv = rig_open_index(rig) };
}

static void end_damage(const char *finding)
{
	ck_assert(!kv_write(tables.kv, &tables.batch, NULL));
	kv_close(tables.kv);
	index_destroy(&tables);
	expect(finding);
}

START_TEST(damage_to_the_index_is_found)
{
#define X(damage, finding) \
	begin_damage();    \
	damage;            \
	end_damage(finding);
	INDEX_DAMAGE(X)
#undef X
}
END_TEST

/* Damage to `block` */

static void flip_block_of(char filler)
{
	sim_flip_bytes(rig->machine, BLOCK_PATH, rig_find_block(rig, DATA_OFFSET, filler) + 99, 1);
}

START_TEST(a_good_store_is_clean_and_counted)
{
	start();
	rig_write(rig, "late", 0, CHUNK_BYTES, 'x');
	rig_commit(rig);

	struct store_census census = run_fsck(0);

	ck_assert_uint_eq(census.objects, 5);
	ck_assert_uint_eq(census.blocks, 2 + CHUNK_BLOCKS + 2 + 1);
	ck_assert_uint_eq(census.omap_keys, 1);
	expect("");
}
END_TEST

START_TEST(a_wrong_checksum_is_found_unless_the_journal_has_replaced_the_block)
{
	for (int repaired = 0; repaired < 2; repaired++) {
		start();
		flip_block_of('s');
		rig_write(rig, "small", 0, repaired ? BLOCK_BYTES : 10, 'r');
		rig_commit(rig);
		expect(repaired ? ""
				: "'small': blocks that are unreadable or fail their checksum: 1, "
				  "from byte 0");
	}
}
END_TEST

START_TEST(data_that_only_the_journal_names_is_checked)
{
	start();
	rig_write(rig, "late", CHUNK_BYTES / 2, CHUNK_BYTES, 'x');
	rig_commit(rig);
	flip_block_of('x');
	expect("'late': blocks that are unreadable or fail their checksum: 1, from");
}
END_TEST

START_TEST(a_failed_read_is_narrowed_to_its_block)
{
	start();
	run_fsck(2);
	assert_contains(
		findings,
		"'large': blocks that are unreadable or fail their checksum: 1, from byte 0");
	rig_free(rig);
}
END_TEST

START_TEST(a_bad_copy_of_the_superblock_is_found)
{
	start();
	sim_flip_bytes(rig->machine, BLOCK_PATH, BLOCK_BYTES + 30, 1);
	expect("copy 1 of the superblock");
}
END_TEST

START_TEST(a_bad_batch_is_found_and_a_torn_one_is_no_damage)
{
	for (int followed = 0; followed < 2; followed++) {
		rig = rig_start(rig_new(1));
		for (int i = 0; i <= followed; i++) {
			rig_write(rig, "o", 0, 10, 'a');
			rig_commit(rig);
		}
		sim_flip_bytes(rig->machine, BLOCK_PATH,
			       JOURNAL_OFFSET + BLOCK_BYTES + sizeof(struct batch_header), 1);
		expect(followed ? "batch 1 is unreadable" : "");
	}
}
END_TEST

UNIT_MAIN(a_good_store_is_clean_and_counted, damage_to_the_index_is_found,
	  a_wrong_checksum_is_found_unless_the_journal_has_replaced_the_block,
	  data_that_only_the_journal_names_is_checked, a_failed_read_is_narrowed_to_its_block,
	  a_bad_copy_of_the_superblock_is_found, a_bad_batch_is_found_and_a_torn_one_is_no_damage)
