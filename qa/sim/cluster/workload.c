#include "qa/sim/cluster/workload.h"

#include "client/client.h"
#include "common/base/object_key.h"
#include "qa/sim/cluster/coordination.h"
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/survey.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/watcher.h"

enum {
	MOST_IN_FLIGHT = 24,
	MOST_PER_OBJECT = 4,
	MOST_PER_BURST = 4,
	LISTING_SESSION = HISTORY_CLIENTS - 1, /* a listing keeps no order with other requests */
	SNAPSHOT_SESSION = HISTORY_CLIENTS - 2,
	HISTORY_SHOWN = 30
};

/* Where a request stands in an object's history. A listing stands in that of each in its PG. */
struct mention {
	struct sim_object *object;
	size_t index;
};

struct pending {
	struct request request;
	struct worker *worker;
	struct arena *arena;
	uint64_t sent_ns;
	struct {
		struct mention *items;
		size_t count;
	} mentions;
	TAILQ_ENTRY(pending) link;
};

struct worker {
	struct node *node;
	uint32_t session;
	struct habits habits;
	struct sim_event burst;
	TAILQ_HEAD(, pending) pending;
};

struct workload {
	struct cluster *cluster;
	struct sim_object *objects;
	struct worker workers[MAX_NODES]; /* by node */
	uint32_t sessions;
	uint64_t largest_request, largest_read;
};

static struct worker *worker_of(const struct node *client)
{
	return &client->cluster->workload->workers[client->index];
}

struct sim_object *workload_object(struct cluster *cluster, unsigned index)
{
	INVARIANT(index < cluster->plan.objects);
	return &cluster->workload->objects[index];
}

static struct history_op *op_of(const struct mention *mention)
{
	return &mention->object->history.items[mention->index];
}

static struct pending *pending_new(struct worker *worker)
{
	struct pending *pending = NEW(struct pending);

	pending->worker = worker;
	pending->arena = must(arena_new());
	pending->sent_ns = sim_now(worker->node->cluster->sim);
	TAILQ_INSERT_TAIL(&worker->pending, pending, link);
	return pending;
}

static void pending_free(struct pending *pending)
{
	TAILQ_REMOVE(&pending->worker->pending, pending, link);
	chain_clear(&pending->request.data);
	arena_free(pending->arena);
	free(pending->mentions.items);
	free(pending);
}

static void mention(struct pending *pending, struct sim_object *object, uint32_t session,
		    const struct model_request *request)
{
	APPEND(pending->mentions, (struct mention){ object, object->history.count });
	APPEND(object->history, (struct history_op){ .client = session,
						     .sent_ns = pending->sent_ns,
						     .answered_ns = NEVER_ANSWERED,
						     .request = *request });
}

static void note_request(const struct pending *pending)
{
	const struct mention *about = pending->mentions.items;
	FILE *out = timeline_line(pending->worker->node->name);

	if (!out)
		return;
	fprintf(out, "tid %" PRIu64 " %s (pg " PG_FORMAT ") ", pending->request.tid,
		about->object->name, POOL_ID, about->object->pg_seed);
	model_print_request(out, &op_of(about)->request);
	if (op_of(about)->answered_ns != NEVER_ANSWERED) {
		fputs(" -> ", out);
		model_print_answer(out, &op_of(about)->answer);
	}
	fputc('\n', out);
}

/* A client that gives up breaks its order on purpose, so runs are kept too short for that. */
static void check_patience(const struct pending *pending, const osd_op_reply_t *reply)
{
	if (reply->result == -EBLOCKLISTED)
		coordination_check_refusal(pending->worker->node);
	if (reply->result == -ENOSPC && !pending->request.full_try)
		fail("I11", "tid %" PRIu64 " of %s did not wait for room", pending->request.tid,
		     pending->worker->node->name);
	if (reply->result == -ETIMEDOUT)
		fail("I11", "%s gave up on tid %" PRIu64, pending->worker->node->name,
		     pending->request.tid);
}

static void request_done(struct request *request, const osd_op_reply_t *reply,
			 const struct chain *data)
{
	struct pending *pending = container_of(request, struct pending, request);
	struct node *client = pending->worker->node;
	struct sim_object *object = pending->mentions.items->object;
	struct history_op *op = op_of(pending->mentions.items);
	const struct mon_client *monitor = client_monitor(client->client);

	check_patience(pending, reply);
	op->answered_ns = sim_now(client->cluster->sim);
	translate_reply(&object->shape, &op->request, reply, data, &op->answer);
	note_request(pending);
	if (!snapshots_note_answer(client->cluster, &op->request, reply->result))
		op->answered_ns = NEVER_ANSWERED;
	watcher_check_answer(client->cluster,
			     &(struct observed_answer){
				     .epoch = mon_client_map(monitor)->epoch,
				     .pg_seed = object->pg_seed,
				     .object = object->key,
				     .request = { mon_client_instance(monitor), request->tid },
				     .writes = model_writes(&op->request),
				     .result = reply->result,
				     .version = reply->version });
	if (reply->result == -EIO) {
		damage_check_refusal(client->cluster, object->key);
		/* It has changed nothing, and has shown nothing. */
		op->request = request_read_all();
		op->answered_ns = NEVER_ANSWERED;
	}
	pending_free(pending);
}

/* At least what an OSD counts for it. */
static void weigh(struct workload *workload, const struct sim_object *object,
		  const struct request *request)
{
	uint64_t bytes = request->data.length + KIB(1), read_bytes = 0;

	FOR_EACH(step, request->steps) {
		bytes += KIB(1) + step->value.length +
			 step->pairs.count * (64 + object->shape.value_bytes);
		read_bytes += step_writes(step->code) ? 0 : MODEL_CELLS * object->shape.cell_bytes;
	}
	workload->largest_request = MAX(workload->largest_request, bytes);
	workload->largest_read = MAX(workload->largest_read, read_bytes);
}

uint64_t workload_largest_request(const struct cluster *cluster)
{
	return cluster->workload->largest_request;
}

uint64_t workload_largest_read(const struct cluster *cluster)
{
	return cluster->workload->largest_read;
}

void workload_send(struct node *client, struct sim_object *object, struct model_request request)
{
	struct pending *pending = pending_new(worker_of(client));

	pending->request.snap = snapshots_context(client, &request, pending->arena);
	mention(pending, object, pending->worker->session, &request);
	pending->request.object = object->key;
	pending->request.pg.pool = POOL_ID;
	pending->request.done = request_done;
	pending->request.full_try = client->full_try;
	pending->request.steps =
		translate_request(&object->shape, &request, pending->arena, &pending->request.data);
	weigh(client->cluster->workload, object, &pending->request);
	INVARIANT(client_submit(client->client, &pending->request) == 0);
	note_request(pending);
}

size_t workload_begin_removal(struct cluster *cluster, struct sim_object *object)
{
	APPEND(object->history,
	       (struct history_op){ .client = worker_of(cluster->operator_node)->session,
				    .sent_ns = sim_now(cluster->sim),
				    .answered_ns = NEVER_ANSWERED,
				    .request = { .count = 1,
						 .items = { { .code = STEP_REMOVE } },
						 .pool_wide = cluster->snapshots.pool_wide } });
	return object->history.count - 1;
}

void workload_begin_snapshot(struct cluster *cluster, unsigned id)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++)
		APPEND(workload_object(cluster, i)->history,
		       (struct history_op){ .client = SNAPSHOT_SESSION,
					    .sent_ns = sim_now(cluster->sim),
					    .answered_ns = NEVER_ANSWERED,
					    .request = { .seq = id, .freezes = true } });
}

static bool is_listed(pair_list_t page, bytes_t key)
{
	FOR_EACH(pair, page) {
		if (bytes_equal(pair->key, key))
			return true;
	}
	return false;
}

/* Until a PG is split, a listing runs on into the parts that follow the one asked for. */
static bool is_of_later_part(const struct cluster *cluster, const struct request *request,
			     bytes_t key)
{
	uint32_t hash = object_key_hash(key), first = object_key_hash(request->steps.items->key);

	return hash > first && pg_seed_of_hash(hash, request->pg_count) == request->pg.seed &&
	       pg_seed_of_hash(hash, cluster->plan.pgs) !=
		       pg_seed_of_hash(first, cluster->plan.pgs);
}

/* A page says of each object before its cursor whether it exists. */
static void listing_done(struct request *request, const osd_op_reply_t *reply,
			 const struct chain *data UNUSED)
{
	struct pending *pending = container_of(request, struct pending, request);
	struct node *client = pending->worker->node;
	uint32_t known = 0;

	check_patience(pending, reply);
	if (reply->result == -EBLOCKLISTED) {
		pending_free(pending);
		return;
	}
	if (reply->result || reply->steps.count != 1)
		fail("I1", "a listing by %s fails: %s", client->name, strerror(-reply->result));

	const step_result_t *page = reply->steps.items;

	FOR_EACH(about, pending->mentions) {
		bool listed = is_listed(page->pairs, about->object->key);

		known += listed;
		if (listed || !page->more || bytes_compare(about->object->key, page->cursor) < 0) {
			op_of(about)->answered_ns = sim_now(client->cluster->sim);
			op_of(about)->answer.result = listed ? 0 : -ENOENT;
		}
	}
	note(client->name, "tid %" PRIu64 " lists %u objects", request->tid, page->pairs.count);
	FOR_EACH(pair, page->pairs)
		known += is_of_later_part(client->cluster, request, pair->key);
	if (known != page->pairs.count)
		fail("I1", "a listing by %s has a foreign or repeated object", client->name);
	pending_free(pending);
}

static void send_listing(struct worker *worker, uint32_t pg_seed)
{
	static const struct model_request exists = { .count = 1,
						     .items = { { .code = STEP_ASSERT_EXISTS } } };
	struct cluster *cluster = worker->node->cluster;
	struct pending *pending = pending_new(worker);
	struct key_range *range = must(arena_alloc(pending->arena, sizeof(*range)));
	op_step_t *step = must(arena_alloc(pending->arena, sizeof(*step)));

	pending->request.pg = (pg_id_t){ POOL_ID, pg_seed };
	pending->request.steps = (op_step_list_t){ step, 1 };
	pending->request.done = listing_done;
	*range = pg_key_range(pending->request.pg, cluster->plan.pgs);
	step->code = STEP_PG_LIST;
	step->key = RANGE_START(*range);
	step->length = sim_chance(cluster->sim, 50) ? 2 : MAX_PAGE_ENTRIES;
	for (unsigned i = 0; i < cluster->plan.objects; i++) {
		if (workload_object(cluster, i)->pg_seed == pg_seed)
			mention(pending, workload_object(cluster, i), LISTING_SESSION, &exists);
	}
	INVARIANT(client_submit(worker->node->client, &pending->request) == 0);
	note(worker->node->name, "tid %" PRIu64 " list pg " PG_FORMAT, pending->request.tid,
	     POOL_ID, pg_seed);
}

static bool has_room(const struct worker *worker, const struct sim_object *object)
{
	unsigned all = 0, same = 0;
	const struct pending *pending;

	TAILQ_FOREACH(pending, &worker->pending, link) {
		all++;
		same += pending->mentions.items->object == object;
	}
	return all < MOST_IN_FLIGHT && same < MOST_PER_OBJECT;
}

static struct sim_object *pick_object(struct worker *worker)
{
	struct cluster *cluster = worker->node->cluster;
	unsigned hot = MIN(worker->habits.hot_objects, cluster->plan.objects);

	return workload_object(cluster, sim_below(cluster->sim, sim_chance(cluster->sim, 75)
									? hot
									: cluster->plan.objects));
}

static void send_varied(struct node *client, struct sim_object *object,
			struct model_request request)
{
	snapshots_vary(client, &request);
	workload_send(client, object, request);
}

static void send_burst(struct worker *worker, struct sim_object *object)
{
	struct node *client = worker->node;
	struct sim *sim = client->cluster->sim;

	if (!client->process || client->paused)
		return;
	for (unsigned left = sim_between(sim, 1, MOST_PER_BURST); left && has_room(worker, object);
	     left--) {
		if (sim_chance(sim, worker->habits.list_percent))
			send_listing(worker, object->pg_seed);
		else if (sim_chance(sim, worker->habits.write_percent))
			send_varied(client, object, request_random_write(sim, object));
		else
			send_varied(client, object, request_random_read(sim, object));
		if (sim_chance(sim, 40))
			object = pick_object(worker);
	}
}

static void schedule_burst(struct worker *worker)
{
	struct sim *sim = worker->node->cluster->sim;

	if (worker->habits.pause_ns)
		sim_schedule(sim, &worker->burst, sim_below(sim, worker->habits.pause_ns));
	else
		sim_unschedule(sim, &worker->burst);
}

static void burst_due(struct sim_event *event)
{
	struct worker *worker = container_of(event, struct worker, burst);

	send_burst(worker, pick_object(worker));
	schedule_burst(worker);
}

void workload_set_habits(struct node *client, struct habits habits)
{
	worker_of(client)->habits = habits;
	schedule_burst(worker_of(client));
}

void workload_provoke(struct cluster *cluster, uint32_t pg_seed)
{
	FOR_EACH_NODE(client, cluster, cluster->of_kind[NODE_CLIENT]) {
		struct worker *worker = worker_of(client);

		if (!worker->habits.pause_ns)
			continue;

		struct sim_object *object = pick_object(worker);

		for (unsigned tries = 0; object->pg_seed != pg_seed && tries < 8; tries++)
			object = pick_object(worker);
		send_burst(worker, object);
	}
}

bool workload_has_spare_sessions(const struct cluster *cluster)
{
	return cluster->workload->sessions + MAX_NODES < SNAPSHOT_SESSION;
}

void workload_client_started(struct node *client)
{
	struct workload *workload = client->cluster->workload;

	if (workload->sessions == SNAPSHOT_SESSION)
		fail("limit", "clients can be started only %d times", SNAPSHOT_SESSION);
	worker_of(client)->session = workload->sessions++;
	note(client->name, "is session %u", worker_of(client)->session);
}

void workload_client_ended(struct node *client)
{
	struct pending *pending, *next;

	TAILQ_FOREACH_SAFE(pending, &worker_of(client)->pending, link, next)
		pending_free(pending);
}

static const struct pending *oldest_pending(struct cluster *cluster, node_set clients)
{
	const struct pending *oldest = NULL;

	FOR_EACH_NODE(client, cluster, clients) {
		const struct pending *first = TAILQ_FIRST(&worker_of(client)->pending);

		if (first && (!oldest || first->sent_ns < oldest->sent_ns))
			oldest = first;
	}
	return oldest;
}

uint64_t workload_longest_wait(struct cluster *cluster, node_set clients)
{
	const struct pending *oldest = oldest_pending(cluster, clients);

	return oldest ? MAX(sim_now(cluster->sim) - oldest->sent_ns, 1) : 0;
}

static node_set all_clients(const struct cluster *cluster)
{
	return cluster->of_kind[NODE_CLIENT] | cluster->of_kind[NODE_OPERATOR];
}

static bool is_idle(void *cluster)
{
	return !oldest_pending(cluster, all_clients(cluster));
}

void workload_await(struct cluster *cluster, uint64_t limit_ns)
{
	if (sim_run_until(cluster->sim, is_idle, cluster, limit_ns))
		return;

	const struct pending *stuck = oldest_pending(cluster, all_clients(cluster));

	survey_dump(cluster);
	fail("I11", "tid %" PRIu64 " of %s, sent at %.6f to pg " PG_FORMAT ", is never answered",
	     stuck->request.tid, stuck->worker->node->name, (double)stuck->sent_ns / 1e9,
	     PG_ARG(stuck->request.pg));
}

static void show_history(const struct sim_object *object, size_t culprit)
{
	const struct history *history = &object->history;

	for (size_t i = culprit - MIN(culprit, HISTORY_SHOWN);
	     i < history->count && history->items[i].sent_ns <= history->items[culprit].answered_ns;
	     i++) {
		FILE *out = timeline_line(i == culprit ? "WRONG" : object->name);

		if (out)
			history_print_op(out, &history->items[i]);
	}
}

void workload_check(struct cluster *cluster)
{
	for (unsigned i = 0; i < cluster->plan.objects; i++) {
		const struct sim_object *object = workload_object(cluster, i);
		size_t culprit;

		if (history_is_linearizable(&object->history, &culprit))
			continue;
		show_history(object, culprit);
		fail("I1",
		     "no order of the requests to %s (pg " PG_FORMAT
		     ") explains the answer at %.6f",
		     object->name, POOL_ID, object->pg_seed,
		     (double)object->history.items[culprit].answered_ns / 1e9);
	}
}

struct workload *workload_create(struct cluster *cluster)
{
	struct workload *workload = NEW(struct workload);

	workload->cluster = cluster;
	workload->objects = must(calloc(cluster->plan.objects, sizeof(struct sim_object)));
	for (unsigned i = 0; i < cluster->plan.objects; i++) {
		sim_object_init(&workload->objects[i], cluster->sim, i, cluster->plan.pgs);
		if (cluster->plan.cell_bytes)
			workload->objects[i].shape.cell_bytes = cluster->plan.cell_bytes;
	}
	for (unsigned i = 0; i < cluster->node_count; i++) {
		workload->workers[i].node = &cluster->nodes[i];
		workload->workers[i].burst.fire = burst_due;
		TAILQ_INIT(&workload->workers[i].pending);
	}
	return workload;
}

void workload_destroy(struct workload *workload)
{
	for (unsigned i = 0; i < workload->cluster->node_count; i++)
		sim_unschedule(workload->cluster->sim, &workload->workers[i].burst);
	for (unsigned i = 0; i < workload->cluster->plan.objects; i++)
		free(workload->objects[i].history.items);
	free(workload->objects);
	free(workload);
}
