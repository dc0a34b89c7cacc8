#include "qa/unit/store/support/rig.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/io/kv.h"
#include "common/io/loop.h"

static void on_failed(void *owner, const char *reason)
{
	struct rig *rig = owner;

	ck_assert(!rig->failed);
	rig->failed = true;
	error_set(&rig->failure, 0, "%s", reason);
}

static void on_relieved(void *owner)
{
	((struct rig *)owner)->relieved = true;
}

static void spawn(struct rig *rig)
{
	rig->process = sim_spawn(rig->machine, "osd.3");
	rig->config.io = sim_io(rig->process);
}

struct rig *rig_new(uint64_t seed)
{
	struct rig *rig = NEW(struct rig);

	rig->sim = sim_new(seed);
	rig->machine = sim_add_machine(rig->sim);
	rig->config = (struct store_config){ .path = "/osd",
					     .fsid = { { 7 } },
					     .osd = 3,
					     .memory_bytes = MIB(1),
					     .size_bytes = MIB(8),
					     .journal_bytes = KIB(256),
					     .owner = rig,
					     .failed = on_failed,
					     .relieved = on_relieved };
	spawn(rig);
	return rig;
}

struct rig *rig_start(struct rig *rig)
{
	ck_assert_msg(!store_format(&rig->config, &rig->error), "%s", rig->error.text);
	ck_assert_msg(!rig_open(rig, NULL), "%s", rig->error.text);
	rig->pg = store_pg_create(rig->store, (pg_id_t){ 1, 0 });
	rig_commit(rig);
	return rig;
}

void rig_free(struct rig *rig)
{
	if (rig->sim) {
		rig_crash(rig, CRASH_PROCESS);
		sim_free(rig->sim);
	}
	builder_free(&rig->loaded);
	free(rig);
}

PRINTF_LIKE(2, 3) static void print(struct builder *to, const char *format, ...)
{
	char word[256];
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
	vsnprintf(word, sizeof(word), format, arguments);
	va_end(arguments);
	if (to->length)
		to->data[to->length - 1] = ' ';
	builder_append(to, word, strlen(word) + 1);
}

static int note_pg(void *context, pg_id_t id, struct store_pg *pg)
{
	struct rig *rig = context;

	if (pg_id_equal(id, (pg_id_t){ 1, 0 }))
		rig->pg = pg;
	print(&rig->loaded, PG_FORMAT ":", PG_ARG(id));
	return 0;
}

static int note_record(void *rig, bytes_t key, bytes_t value)
{
	print(&((struct rig *)rig)->loaded, "%.*s=%.*s", BYTES_ARG(key), BYTES_ARG(value));
	return 0;
}

static int note_entry(void *rig, bytes_t entry)
{
	print(&((struct rig *)rig)->loaded, "%.*s", BYTES_ARG(entry));
	return 0;
}

int rig_open(struct rig *rig, const struct store_pg_visitor *visitor)
{
	struct store_pg_visitor as_text = { rig, note_pg, note_record, note_entry };
	int err = store_open(&rig->config, &rig->store, &rig->error);

	/* The writes of a dead process hold its lock until they land. */
	for (int i = 0; i < 100 && err == -EWOULDBLOCK && rig->sim; i++) {
		sim_run_for(rig->sim, MILLISECONDS(10));
		err = store_open(&rig->config, &rig->store, &rig->error);
	}
	rig->loaded.length = 0;
	return err ? err : store_load_pgs(rig->store, visitor ? visitor : &as_text, &rig->error);
}

void rig_crash(struct rig *rig, enum crash how)
{
	if (how == CRASH_MACHINE)
		sim_power_off(rig->machine);
	else
		sim_kill(rig->process);
	if (rig->store)
		store_close(rig->store);
	ck_assert_uint_eq(sim_open_handles(rig->process), 0);
	rig->store = NULL;
	rig->failed = false;
	spawn(rig);
}

void rig_restart(struct rig *rig, enum crash how)
{
	rig_crash(rig, how);
	ck_assert_msg(!rig_open(rig, NULL), "%s", rig->error.text);
}

struct kv *rig_open_index(struct rig *rig)
{
	struct kv *kv = NULL;

	rig_crash(rig, CRASH_MACHINE);
	ck_assert_int_eq(
		kv_open(rig->config.io, &(struct kv_config){ .path = "/osd/index" }, &kv, NULL), 0);
	return kv;
}

void rig_wait(struct rig *rig, const bool *flag)
{
	if (rig->sim)
		sim_run_until_set(rig->sim, flag, SECONDS(60));
	while (rig->loop && !*flag && !rig->failed)
		loop_turn(rig->loop, NULL);
	if (!*flag)
		ck_abort_msg("waited in vain; the store says '%s'", rig->failure.text);
}

void rig_settle(struct rig *rig)
{
	sim_run_for(rig->sim, SECONDS(30));
	ck_assert(!sim_step(rig->sim));
}

struct store_status rig_status(const struct rig *rig)
{
	struct store_status status;

	store_status(rig->store, &status);
	return status;
}

static void raise_flag(struct store_waiter *waiter)
{
	container_of(waiter, struct flag_waiter, waiter)->done = true;
}

struct store_waiter *flag_waiter(struct flag_waiter *flag)
{
	*flag = (struct flag_waiter){ .waiter.done = raise_flag };
	return &flag->waiter;
}

void rig_commit(struct rig *rig)
{
	struct flag_waiter durable;

	store_commit(rig->store, flag_waiter(&durable));
	rig_wait(rig, &durable.done);
}

struct store_object *rig_hold(struct rig *rig, bytes_t key)
{
	struct flag_waiter loaded;
	struct store_object *object = store_hold(rig->store, key, flag_waiter(&loaded));

	if (!object->loaded)
		rig_wait(rig, &loaded.done);
	INVARIANT(object->loaded && !object->error);
	return object;
}

void rig_change(struct rig *rig, const char *name, mutation_t mutation, const struct chain *data)
{
	struct store_object *object = rig_hold(rig, TEXT(name));
	object_change_t change = { .version = { 1, ++rig->counter },
				   .mutations = { &mutation, 1 } };

	store_change(rig->store, rig->pg, object, &change, data, false);
	store_release(rig->store, object);
}

void rig_write(struct rig *rig, const char *name, uint32_t offset, uint32_t length, char filler)
{
	struct buf *buf = must(buf_new_aligned(length));
	struct chain data = { 0 };

	chain_append(&data, (struct slice){ buf, memset(buf->data, filler, length), length });
	rig_change(rig, name, (mutation_t){ MUTATION_WRITE, offset, length, { 0 } }, &data);
	chain_clear(&data);
	buf_unref(buf);
}

void rig_set_key(struct rig *rig, const char *name, bytes_t key, bytes_t value)
{
	pair_t pair = { key, value };

	rig_change(rig, name, (mutation_t){ .kind = MUTATION_SET_OMAP, .pairs = { &pair, 1 } },
		   NULL);
}

static void query_done(struct store_query *query)
{
	container_of(query, struct flag_query, query)->done = true;
}

void rig_begin_query(struct rig *rig, const char *name, struct flag_query *query)
{
	struct store_object *object = name ? rig_hold(rig, TEXT(name)) : NULL;

	query->query.done = query_done;
	query->done = query->at_once = store_query(rig->store, object, &query->query);
	if (object)
		store_release(rig->store, object);
}

static void print_runs(struct builder *text, const struct chain *data)
{
	uint8_t *bytes = must(malloc(data->length + 1));

	chain_copy_out(data, 0, data->length, bytes);
	for (uint32_t start = 0, end = 0; start < data->length; start = end) {
		while (end < data->length && bytes[end] == bytes[start])
			end++;
		print(text, "%" PRIu32 "%c", end - start, bytes[start] ? bytes[start] : '-');
	}
	free(bytes);
}

const char *rig_answer(struct rig *rig, struct flag_query *query)
{
	static struct builder text;
	struct store_query *answer = &query->query;

	rig_wait(rig, &query->done);
	text.length = 0;
	if (answer->result)
		print(&text, "%s", strerrorname_np(-answer->result));
	print_runs(&text, &answer->data);
	FOR_EACH(pair, answer->pairs)
		print(&text, "%.*s=%.*s", BYTES_ARG(pair->key), BYTES_ARG(pair->value));
	FOR_EACH(listed, answer->objects)
		print(&text, "%.*s", BYTES_ARG(listed->key));
	if (answer->more)
		print(&text, "...");
	store_query_clear(answer);
	return text.length ? (const char *)text.data : "";
}

const char *rig_ask(struct rig *rig, const char *name, struct store_query query)
{
	struct flag_query asked = { .query = query };

	rig_begin_query(rig, name, &asked);
	return rig_answer(rig, &asked);
}

const char *rig_read(struct rig *rig, const char *name)
{
	return rig_ask(rig, name, (struct store_query){ .kind = STORE_READ, .length = UINT32_MAX });
}

uint64_t rig_find_block(struct rig *rig, uint64_t from, char filler)
{
	char wanted[8], found[8];

	memset(wanted, filler, sizeof(wanted));
	for (uint64_t at = from; at < rig->config.size_bytes; at += BLOCK_BYTES) {
		sim_peek(rig->machine, BLOCK_PATH, at, sizeof(found), found);
		if (memcmp(found, wanted, sizeof(found)) == 0)
			return at;
	}
	ck_abort_msg("no block of '%c'", filler);
	return 0;
}
