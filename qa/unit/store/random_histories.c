/*
 * Random transactions, queries and crashes, held against a model. STORE_FIRST_SEED and STORE_SEEDS
 * in the environment choose other seeds.
 */
#include "osd/store/scratch.h"
#include "qa/unit/store/support/model.h"

enum {
	ACTIONS = 400,
	DEFAULT_SEEDS = 100,
};

/* Unlike ck_assert, it costs nothing while it holds. */
#define EXPECT(run, holds) \
	((holds) ? (void)0 : ck_abort_msg("seed %" PRIu64 ": %s", (run)->seed, #holds))

struct transaction {
	struct store_waiter waiter;
	STAILQ_ENTRY(transaction) link;
	struct run *run;
	uint64_t number;
	struct {
		struct step *items;
		uint32_t count;
	} steps;
};

struct question {
	struct store_query query;
	TAILQ_ENTRY(question) link;
	struct run *run;
	struct builder expected;
	pair_t wanted[80];
};

struct run {
	uint64_t seed;
	struct rig *rig;
	struct sim *sim;
	struct model *visible, *durable;
	uint64_t committed, acknowledged;
	STAILQ_HEAD(, transaction) pending;
	TAILQ_HEAD(, question) questions;

	struct store_pg *pgs[MODEL_PGS];
	struct builder loaded[MODEL_PGS];
	uint32_t loading;
	uint64_t recovered; /* each transaction puts its number in the record with the empty key */
};

/* Queries */

static void describe_pair(struct builder *out, bytes_t key, bytes_t value)
{
	frame_append(out, key);
	frame_append(out, value);
}

static void describe_map(struct builder *out, const struct model_map *map)
{
	for (uint32_t i = 0; i < MODEL_KEYS; i++)
		if (map->values[i].data)
			describe_pair(out, model_key(i), map->values[i]);
}

static void expect_same(struct run *run, struct builder *found, struct builder *expected)
{
	EXPECT(run, bytes_equal(builder_bytes(found), builder_bytes(expected)));
	builder_free(found);
	builder_free(expected);
}

/* The counter alone, since a version has padding. */
static bytes_t version_bytes(const eversion_t *version)
{
	return bytes_of(&version->counter, sizeof(version->counter));
}

static bool is_wanted(const struct store_query *query, bytes_t key)
{
	if (query->kind != STORE_OMAP_GET)
		return bytes_compare(key, query->start) >= 0 &&
		       (!query->end.length || bytes_compare(key, query->end) < 0);
	FOR_EACH(pair, query->wanted)
		if (bytes_equal(pair->key, key))
			return true;
	return false;
}

static void expect_page(struct question *question, const struct model_map *map)
{
	const struct store_query *query = &question->query;
	uint32_t entries = 0, bytes = 0;

	for (uint32_t i = 0; i < MODEL_KEYS; i++) {
		bytes_t key = model_key(i), value = map->values[i];

		if (!value.data || !is_wanted(query, key))
			continue;
		if ((query->max_entries && entries >= query->max_entries) ||
		    (query->max_bytes && bytes >= query->max_bytes)) {
			scratch_append(&question->expected, TEXT("more"));
			break;
		}
		if (query->keys_only)
			value.length = 0;
		describe_pair(&question->expected, key, value);
		entries++;
		bytes += key.length + value.length;
	}
}

static void expect_answer(struct question *question, const struct model *model, uint32_t target)
{
	const struct store_query *query = &question->query;
	const struct model_object *object = &model->objects[target];
	uint32_t start = MIN(query->offset, object->size);
	struct model_map listing = { 0 };

	if (query->kind == STORE_READ) {
		scratch_append(
			&question->expected,
			bytes_of(object->data + start, MIN(query->length, object->size - start)));
	} else if (query->kind == STORE_LIST) {
		for (int i = 0; i < MODEL_OBJECTS; i++)
			if (model->objects[i].exists)
				listing.values[i + 1] = version_bytes(&model->objects[i].version);
		expect_page(question, &listing);
	} else {
		expect_page(question, &object->omap);
	}
}

static void question_free(struct question *question)
{
	TAILQ_REMOVE(&question->run->questions, question, link);
	store_query_clear(&question->query);
	builder_free(&question->expected);
	free(question);
}

static void answered(struct store_query *query)
{
	struct question *question = container_of(query, struct question, query);
	struct builder found = { 0 };

	EXPECT(question->run, query->result == 0);
	chain_copy_out(&query->data, 0, query->data.length,
		       must(builder_extend(&found, query->data.length)));
	FOR_EACH(pair, query->pairs)
		describe_pair(&found, pair->key, pair->value);
	FOR_EACH(listed, query->objects)
		describe_pair(&found, listed->key, version_bytes(&listed->version));
	if (query->more)
		scratch_append(&found, TEXT("more"));
	expect_same(question->run, &found, &question->expected);
	question_free(question);
}

static struct store_object *hold(struct run *run, uint32_t target)
{
	return rig_hold(run->rig, model_key(target + 1));
}

static void check_object(struct run *run, struct store_object *object, uint32_t target)
{
	const struct model_object *model = &run->visible->objects[target];
	struct builder found = { 0 }, expected = { 0 };
	uint32_t offset = (uint32_t)sim_between(run->sim, 0, model->size);
	uint32_t data_offset = store_skip_hole(run->rig->store, object, offset);

	EXPECT(run, object->exists == model->exists && object->size == model->size);
	EXPECT(run, eversion_equal(object->version, model->version));
	EXPECT(run, object->mtime_ns == model->mtime_ns);
	EXPECT(run, data_offset >= offset && data_offset <= model->size);
	while (offset < data_offset)
		EXPECT(run, model->data[offset++] == 0);
	FOR_EACH(pair, object->xattrs)
		describe_pair(&found, pair->key, pair->value);
	describe_map(&expected, &model->xattrs);
	expect_same(run, &found, &expected);
	describe_map(&expected, &model->omap);
	EXPECT(run, object->omap_bytes >= expected.length);
	builder_free(&expected);
}

static void ask(struct run *run, struct question *question, uint32_t target)
{
	struct store_object *object = hold(run, target);

	check_object(run, object, target);
	question->run = run;
	question->query.done = answered;
	expect_answer(question, run->visible, target);
	TAILQ_INSERT_TAIL(&run->questions, question, link);
	if (store_query(run->rig->store, object, &question->query))
		answered(&question->query);
	store_release(run->rig->store, object);
}

static bytes_t some_key(struct sim *sim)
{
	return model_key(sim_below(sim, sim_chance(sim, 70) ? 14 : MODEL_KEYS));
}

static void ask_at_random(struct run *run)
{
	struct sim *sim = run->sim;
	struct question *question = NEW(struct question);
	struct store_query *query = &question->query;

	query->kind = sim_chance(sim, 40) ? STORE_READ : sim_below(sim, STORE_LIST + 1);
	query->offset = sim_below(sim, sim_chance(sim, 50) ? 10000 : MODEL_OBJECT_BYTES);
	query->length = sim_below(sim, sim_chance(sim, 50) ? 10000 : MODEL_OBJECT_BYTES);
	if (query->kind == STORE_OMAP_GET) {
		query->wanted = (pair_list_t){ question->wanted,
					       sim_below(sim, ARRAY_SIZE(question->wanted)) };
		FOR_EACH(pair, query->wanted)
			pair->key = some_key(sim);
	} else {
		query->start = sim_chance(sim, 50) ? some_key(sim) : query->start;
		query->end = sim_chance(sim, 50) ? some_key(sim) : query->end;
		query->max_entries = sim_below(sim, 8);
		query->urgent = sim_chance(sim, 50);
	}
	if (query->kind == STORE_OMAP_SCAN) {
		query->max_bytes = sim_chance(sim, 50) ? sim_below(sim, 1000) : 0;
		query->keys_only = sim_chance(sim, 30);
	}
	ask(run, question, sim_below(sim, MODEL_OBJECTS));
}

static bool has_no_questions(void *run)
{
	return TAILQ_EMPTY(&((struct run *)run)->questions);
}

static void check_everything(struct run *run)
{
	struct store_pg_usage usage = store_pg_usage(run->pgs[0]);

	for (uint32_t i = 0; i < MODEL_OBJECTS; i++) {
		for (int kind = 0; kind < 3; kind++) {
			struct question *question = NEW(struct question);

			question->query.kind = kind == 2 ? STORE_LIST : kind;
			question->query.length = UINT32_MAX;
			ask(run, question, i);
		}
		usage.objects -= run->visible->objects[i].exists;
		usage.bytes -= run->visible->objects[i].size;
	}
	EXPECT(run, !usage.objects && !usage.bytes);
	EXPECT(run, sim_run_until(run->sim, has_no_questions, run, SECONDS(60)));
}

/* Transactions */

static void end_oldest(struct run *run, bool survived)
{
	struct transaction *transaction = STAILQ_FIRST(&run->pending);

	STAILQ_REMOVE_HEAD(&run->pending, link);
	FOR_EACH(step, transaction->steps) {
		if (survived)
			model_apply(run->durable, step);
		step_free(step);
	}
	free(transaction->steps.items);
	free(transaction);
}

static void acknowledged(struct store_waiter *waiter)
{
	struct transaction *transaction = container_of(waiter, struct transaction, waiter);
	struct run *run = transaction->run;

	EXPECT(run, transaction->number == ++run->acknowledged);
	end_oldest(run, true);
}

static void perform(struct run *run, const struct step *step, struct store_object *object)
{
	struct store *store = run->rig->store;
	struct store_pg **pg = &run->pgs[step->target % MODEL_PGS];

	switch (step->kind) {
	case STEP_CHANGE:
		store_change(store, run->pgs[0], object, &step->change, &step->data,
			     sim_chance(run->sim, 50));
		break;
	case STEP_PG_CREATE:
		*pg = store_pg_create(store, (pg_id_t){ 1, step->target });
		break;
	case STEP_PG_REMOVE:
		store_pg_remove(store, *pg);
		break;
	case STEP_APPEND:
		store_log_append(store, *pg, step->counter, step->value);
		break;
	case STEP_TRIM:
		store_log_trim(store, *pg, step->counter);
		break;
	case STEP_REWIND:
		store_log_rewind(store, *pg, step->counter);
		break;
	case STEP_PUT:
		store_record_put(store, *pg, step->key, step->value);
		break;
	case STEP_REMOVE:
		store_record_remove(store, *pg, step->key);
	}
}

static void transact(struct run *run)
{
	struct transaction *transaction = NEW(struct transaction);
	struct store_object *held[MODEL_OBJECTS] = { 0 };

	do {
		struct step step = step_choose(run->sim, run->visible);

		if (step.kind == STEP_CHANGE && !held[step.target])
			held[step.target] = hold(run, step.target);
		if (step.change.source.length && !held[step.source])
			held[step.source] = hold(run, step.source);
		model_apply(run->visible, &step);
		APPEND(transaction->steps, step);
	} while (transaction->steps.count < 4 && sim_chance(run->sim, 50));
	FOR_EACH(step, transaction->steps)
		perform(run, step, held[step->target]);
	transaction->run = run;
	transaction->number = ++run->committed;
	transaction->waiter.done = acknowledged;
	STAILQ_INSERT_TAIL(&run->pending, transaction, link);
	store_record_put(run->rig->store, run->pgs[0], model_key(0),
			 bytes_of(&run->committed, sizeof(run->committed)));
	store_commit(run->rig->store, &transaction->waiter);
	for (int i = 0; i < MODEL_OBJECTS; i++)
		if (held[i])
			store_release(run->rig->store, held[i]);
}

/* Crashes */

static int load_pg(void *context, pg_id_t id, struct store_pg *pg)
{
	struct run *run = context;

	EXPECT(run, id.pool == 1 && id.seed < MODEL_PGS && !run->pgs[id.seed]);
	run->pgs[id.seed] = pg;
	run->loading = id.seed;
	return 0;
}

static int load_record(void *context, bytes_t key, bytes_t value)
{
	struct run *run = context;

	if (key.length)
		describe_pair(&run->loaded[run->loading], key, value);
	else
		bytes_copy(&run->recovered, value);
	return 0;
}

static int load_entry(void *context, bytes_t entry)
{
	struct run *run = context;

	frame_append(&run->loaded[run->loading], entry);
	return 0;
}

static void check_pgs(struct run *run)
{
	for (int i = 0; i < MODEL_PGS; i++) {
		const struct model_pg *pg = &run->durable->pgs[i];
		struct builder expected = { 0 };

		EXPECT(run, pg->exists == (run->pgs[i] != NULL));
		describe_map(&expected, &pg->records);
		FOR_EACH(entry, pg->log)
			frame_append(&expected, entry->bytes);
		expect_same(run, &run->loaded[i], &expected);
	}
}

static void crash_and_recover(struct run *run)
{
	struct store_pg_visitor visitor = { run, load_pg, load_record, load_entry };
	struct question *question, *next;

	rig_crash(run->rig, sim_chance(run->sim, 50) ? CRASH_MACHINE : CRASH_PROCESS);
	TAILQ_FOREACH_SAFE(question, &run->questions, link, next)
		question_free(question);
	memset(run->pgs, 0, sizeof(run->pgs));
	run->recovered = 0;
	if (rig_open(run->rig, &visitor))
		ck_abort_msg("seed %" PRIu64 ": %s", run->seed, run->rig->error.text);
	EXPECT(run, run->recovered >= run->acknowledged && run->recovered <= run->committed);
	for (uint64_t number = run->acknowledged + 1; number <= run->committed; number++)
		end_oldest(run, number <= run->recovered);
	run->committed = run->acknowledged = run->recovered;
	model_copy(run->visible, run->durable);
	check_pgs(run);
}

static void run_events(struct run *run, uint64_t most)
{
	for (uint64_t i = sim_below(run->sim, most); i; i--)
		sim_step(run->sim);
}

static void act(struct run *run)
{
	struct rig *rig = run->rig;
	uint64_t roll = sim_below(run->sim, 100);

	if (roll < 50) {
		rig->relieved = !store_is_busy(rig->store);
		if (sim_chance(run->sim, 90))
			rig_wait(rig, &rig->relieved);
		transact(run);
	} else if (roll < 75) {
		ask_at_random(run);
	} else if (roll < 95) {
		run_events(run, 20);
	} else if (roll < 96) {
		sim_run_for(run->sim, sim_below(run->sim, SECONDS(7)));
	} else {
		do {
			run_events(run, 12);
			crash_and_recover(run);
		} while (sim_chance(run->sim, 30));
		if (sim_chance(run->sim, 50))
			check_everything(run);
	}
	if (rig->failed)
		ck_abort_msg("seed %" PRIu64 ": %s", run->seed, rig->failure.text);
}

static void expect_no_leak(struct run *run)
{
	object_change_t removal = { .mutations = { &(mutation_t){ .kind = MUTATION_REMOVE }, 1 } };

	for (uint32_t i = 0; i < MODEL_OBJECTS; i++) {
		struct store_object *object = hold(run, i);

		store_change(run->rig->store, run->pgs[0], object, &removal, NULL, false);
		store_commit(run->rig->store, NULL);
		store_release(run->rig->store, object);
	}
	rig_settle(run->rig);
	EXPECT(run, rig_status(run->rig).used_bytes == 0);
	rig_restart(run->rig, CRASH_MACHINE);
	EXPECT(run, rig_status(run->rig).used_bytes == 0);
}

static uint64_t setting(const char *name, uint64_t usual)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : usual;
}

START_TEST(a_crash_keeps_a_prefix_with_every_acknowledged_commit)
{
	struct run run = { .seed = setting("STORE_FIRST_SEED", 0) + _i,
			   .visible = NEW(struct model),
			   .durable = NEW(struct model) };

	run.rig = rig_new(run.seed);
	run.sim = run.rig->sim;
	run.rig->config.journal_bytes = KIB(64) << sim_below(run.sim, 6);
	run.rig->config.size_bytes =
		run.rig->config.journal_bytes + MIB(sim_between(run.sim, 6, 12));
	run.rig->config.memory_bytes = KIB(64) << sim_below(run.sim, 10);
	sim_tuning(run.sim)->cache_miss_percent = sim_below(run.sim, 60);
	sim_tuning(run.sim)->straggler_percent = sim_below(run.sim, 20);
	run.pgs[0] = rig_start(run.rig)->pg;
	run.visible->pgs[0].exists = run.durable->pgs[0].exists = true;
	STAILQ_INIT(&run.pending);
	TAILQ_INIT(&run.questions);

	for (int i = 0; i < ACTIONS; i++)
		act(&run);
	rig_commit(run.rig);
	check_everything(&run);
	crash_and_recover(&run);
	check_everything(&run);
	expect_no_leak(&run);

	rig_free(run.rig);
	model_free(run.visible);
	model_free(run.durable);
}
END_TEST

UNIT_MAIN_ROUNDS((int)setting("STORE_SEEDS", DEFAULT_SEEDS),
		 a_crash_keeps_a_prefix_with_every_acknowledged_commit)
