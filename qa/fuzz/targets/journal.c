/*
 * A batch with the right checksums and any records, behind those of a real store. If the store
 * opens, all of it is read, checkpointed and opened again. A record that is not one is raw bytes.
 */
#include "common/base/crc32c.h"
#include "osd/store/internal.h"
#include "osd/store/superblock.h"
#include "qa/fuzz/fuzz.h"
#include "qa/sim/sim.h"

#define JOURNAL_BYTES KIB(128)
#define BLOCK_PATH "/osd/block"

const struct codec *const fuzz_input_codec = &bytes_list_codec;

struct bench {
	struct sim *sim;
	struct sim_process *process;
	struct store_config config;
	struct store *store;
	struct store_pg *pg;
	uint64_t counter;
};

static void failed(void *owner UNUSED, const char *reason UNUSED)
{
}

static void relieved(void *owner UNUSED)
{
}

static void spawn(struct bench *bench, struct sim_machine *machine)
{
	bench->process = sim_spawn(machine, "osd.0");
	bench->config.io = sim_io(bench->process);
}

static void crash(struct bench *bench)
{
	sim_kill(bench->process);
	if (bench->store)
		store_close(bench->store);
	bench->store = NULL;
	sim_run_for(bench->sim, MILLISECONDS(100));
	spawn(bench, sim_machine_of(bench->process));
}

static bytes_t key_of(const char *name, uint8_t room[MAX_KEY_BYTES])
{
	struct object_name object = { .pool = 1, .name = bytes_of_string(name), .snap = SNAP_HEAD };
	bytes_t key;

	INVARIANT(!object_key_build(&object, room, &key));
	return key;
}

static void on_loaded(struct store_waiter *waiter UNUSED)
{
}

static struct store_object *hold(struct bench *bench, bytes_t key)
{
	struct store_waiter loaded = { .done = on_loaded };
	struct store_object *object = store_hold(bench->store, key, &loaded);

	if (!object->loaded)
		sim_run_for(bench->sim, MILLISECONDS(100));
	INVARIANT(object->loaded);
	return object;
}

/* With a `source`, the object first becomes a copy of that one. */
static void change(struct bench *bench, const char *name, const char *source, mutation_t mutation)
{
	static const uint8_t filler[KIB(32)] = { 1 };
	uint8_t room[MAX_KEY_BYTES], source_room[MAX_KEY_BYTES];
	struct store_object *copied = source ? hold(bench, key_of(source, source_room)) : NULL;
	struct store_object *object = hold(bench, key_of(name, room));
	object_change_t whole = { .version = { 1, ++bench->counter },
				  .mutations = { &mutation, 1 },
				  .source = copied ? copied->key : (bytes_t){ 0 } };
	struct chain data = { 0 };

	if (mutation.kind == MUTATION_WRITE)
		INVARIANT(!chain_append_copy(&data, filler, mutation.length));
	store_change(bench->store, bench->pg, object, &whole, &data, false);
	store_log_append(bench->store, bench->pg, bench->counter, bytes_of_string("entry"));
	store_commit(bench->store, NULL);
	chain_clear(&data);
	store_release(bench->store, object);
	if (copied)
		store_release(bench->store, copied);
	sim_run_for(bench->sim, MILLISECONDS(20));
}

static mutation_t sample_mutation(enum mutation_kind kind, uint32_t length)
{
	static pair_t pair = { { (const uint8_t *)"k", 1 }, { (const uint8_t *)"v", 1 } };

	return (mutation_t){ kind, 100, length, { &pair, kind >= MUTATION_SET_XATTRS } };
}

static void set_up(struct bench *bench)
{
	*bench = (struct bench){ .sim = sim_new(1),
				 .config = { .path = "/osd",
					     .memory_bytes = MIB(1),
					     .size_bytes = MIB(4),
					     .journal_bytes = JOURNAL_BYTES,
					     .failed = failed,
					     .relieved = relieved } };
	sim_tuning(bench->sim)->straggler_percent = 0;
	spawn(bench, sim_add_machine(bench->sim));
	INVARIANT(!store_format(&bench->config, NULL));
	INVARIANT(!store_open(&bench->config, &bench->store, NULL));
	bench->pg = store_pg_create(bench->store, (pg_id_t){ 1, 0 });
	store_commit(bench->store, NULL);
	change(bench, "a", NULL, sample_mutation(MUTATION_WRITE, KIB(20)));
	change(bench, "a", NULL, sample_mutation(MUTATION_SET_OMAP, 0));
}

static void tear_down(struct bench *bench)
{
	crash(bench);
	sim_free(bench->sim);
}

static void append_batch(struct bench *bench, const bytes_list_t *records)
{
	journal_position_t head = bench->store->journal.head;
	struct buf *batch = must(buf_new_aligned(JOURNAL_BYTES / 2));
	struct batch_header *header = memset(batch->data, 0, batch->capacity);
	struct io_file *file;

	*header = (struct batch_header){ .salt = bench->store->superblock.salt,
					 .sequence = head.sequence,
					 .previous = head.previous };
	FOR_EACH(record, *records)
		if (batch_bytes(header->length + record->length) <= JOURNAL_BYTES / 2)
			header->length +=
				bytes_copy((uint8_t *)(header + 1) + header->length, *record)
					.length;
	header->records_checksum = crc32c(0, header + 1, header->length);
	header->checksum = batch_header_checksum(header);
	crash(bench);
	INVARIANT(!io_open_file(bench->config.io, BLOCK_PATH, 0, &file));
	INVARIANT(!disk_transfer(file, IO_WRITE_DURABLE, JOURNAL_OFFSET + head.offset, header,
				 batch_bytes(header->length)));
	io_close_file(file);
	buf_unref(batch);
}

static void on_answered(struct store_query *query)
{
	query->done = NULL;
}

static void ask(struct bench *bench, struct store_object *object, struct store_query *query)
{
	query->done = on_answered;
	if (store_query(bench->store, object, query))
		return;
	while (query->done)
		INVARIANT(sim_step(bench->sim));
}

static void read_everything(struct bench *bench)
{
	struct store_query list = { .kind = STORE_LIST, .max_entries = 16 };

	ask(bench, NULL, &list);
	FOR_EACH(listed, list.objects) {
		struct store_object *object = hold(bench, listed->key);
		struct store_query read = { .kind = STORE_READ, .length = MIB(1) };
		struct store_query scan = { .kind = STORE_OMAP_SCAN };

		if (!object->error) {
			ask(bench, object, &read);
			ask(bench, object, &scan);
		}
		store_query_clear(&read);
		store_query_clear(&scan);
		store_release(bench->store, object);
	}
	store_query_clear(&list);
}

static int see_pg(void *context UNUSED, pg_id_t id UNUSED, struct store_pg *pg UNUSED)
{
	return 0;
}

static int see_record(void *context UNUSED, bytes_t key UNUSED, bytes_t value UNUSED)
{
	return 0;
}

static int see_entry(void *context UNUSED, bytes_t entry UNUSED)
{
	return 0;
}

void fuzz_run(const void *input)
{
	static const struct store_pg_visitor visitor = { NULL, see_pg, see_record, see_entry };
	struct bench bench;
	struct error error;

	set_up(&bench);
	append_batch(&bench, input);
	for (int round = 0; round < 2 && !store_open(&bench.config, &bench.store, &error);
	     round++) {
		if (!store_load_pgs(bench.store, &visitor, &error)) {
			read_everything(&bench);
			sim_run_for(bench.sim, MILLISECONDS(300));
		}
		crash(&bench);
	}
	tear_down(&bench);
}

/* The records that the store itself has written since `offset`. */
static void add_written(struct bench *bench, uint64_t offset)
{
	static uint8_t ring[JOURNAL_BYTES];
	struct arena *arena = must(arena_new());
	bytes_list_t seed = { 0 };

	sim_run_for(bench->sim, MILLISECONDS(20));
	sim_peek(sim_machine_of(bench->process), BLOCK_PATH, JOURNAL_OFFSET, sizeof(ring), ring);
	while (offset < bench->store->journal.head.offset) {
		struct batch_header header;
		journal_record_t record;

		memcpy(&header, ring + offset, sizeof(header));
		for (bytes_t rest = bytes_of(ring + offset + sizeof(header), header.length);
		     rest.length;) {
			INVARIANT(!codec_decode_next(&journal_record_codec, &rest, arena, &record));
			APPEND(seed, fuzz_encode(&journal_record_codec, &record));
		}
		offset += batch_bytes(header.length);
	}
	INVARIANT(seed.count);
	fuzz_add_seed(&seed);
	free(seed.items);
	arena_free(arena);
	tear_down(bench);
}

void fuzz_make_seeds(void)
{
	struct bench bench;
	uint64_t offset;

	for (enum mutation_kind kind = 0; kind < MUTATION_KINDS; kind++) {
		set_up(&bench);
		offset = bench.store->journal.head.offset;
		change(&bench, "b", "a", sample_mutation(MUTATION_WRITE, kind % 2 ? 8 : KIB(12)));
		change(&bench, "a", NULL, sample_mutation(kind, 8));
		add_written(&bench, offset);
	}
	set_up(&bench);
	offset = bench.store->journal.head.offset;
	store_record_put(bench.store, bench.pg, bytes_of_string("k"), bytes_of_string("v"));
	store_record_remove(bench.store, bench.pg, bytes_of_string("k"));
	store_log_trim(bench.store, bench.pg, 1);
	store_log_rewind(bench.store, bench.pg, 1);
	store_pg_remove(bench.store, store_pg_create(bench.store, (pg_id_t){ 2, 0 }));
	store_commit(bench.store, NULL);
	add_written(&bench, offset);
}
