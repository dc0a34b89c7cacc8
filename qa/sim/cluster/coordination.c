#include "qa/sim/cluster/coordination.h"

#include "client/watch.h"
#include "common/base/crc32c.h"
#include "common/base/instance.h"
#include "common/base/object_key.h"
#include "common/msg/methods.h"
#include "qa/sim/cluster/damage.h"
#include "qa/sim/cluster/operator.h"
#include "qa/sim/cluster/timeline.h"

enum {
	MOST_CALLS = 8,	   /* of one client */
	MOST_NOTIFIES = 63 /* each is a bit in a word */
};

struct key {
	uint8_t room[64];
	uint32_t length;
};

struct call {
	struct request request;
	struct member *member;
	struct key key;
	op_step_t steps[2];
	pair_t method;
	struct builder input;
	uint8_t payload;
	void (*done)(struct call *call, const osd_op_reply_t *reply);
	TAILQ_ENTRY(call) link;
};

struct member {
	struct node *node;
	struct watch watch;
	bool watching, registered;
	uint64_t owed, received; /* notifies that were sent while it was registered; that came */
	uint64_t last_poll_ns; /* if it has missed one: when the last poll that may pass was sent */
	bool locking, holds_lock;
	unsigned call_count;
	TAILQ_HEAD(, call) calls;
};

/* A fence goes through these in turn, and round again. */
enum fence_stage {
	FENCE_OPEN,
	FENCE_ORDERED,
	FENCE_MEASURING,
	FENCE_MEASURED,
	FENCE_CHECKING,
	FENCE_CHECKED,
	FENCE_LIFTING
};

struct coordination {
	struct cluster *cluster;
	struct member members[MAX_NODES];
	struct key bell; /* what all watch and lock */
	struct sim_event turn;
	uint64_t pause_ns, last_cookie;
	unsigned notifies;

	struct node *victim; /* it alone appends, to an object that is named for its instance */
	enum fence_stage stage;
	uint64_t fenced, size_at_fence;
};

static struct coordination *whole(const struct member *member)
{
	return member->node->cluster->coordination;
}

static uint64_t instance_of_node(const struct node *client)
{
	return client->process ? mon_client_instance(client_monitor(client->client)) : 0;
}

/* In a namespace, so that the workload's listings pass over it. */
static struct key key_for(uint64_t number)
{
	uint8_t room[MAX_KEY_BYTES];
	char name[INSTANCE_TEXT_SIZE];
	struct key key;
	bytes_t built;

	snprintf(name, sizeof(name), "%" PRIx64, number);
	INVARIANT(object_key_build(&(struct object_name){ .pool = POOL_ID,
							  .nspace = bytes_of_string("c"),
							  .name = bytes_of_string(name),
							  .snap = SNAP_HEAD },
				   room, &built) == 0);
	key.length = bytes_copy(key.room, built).length;
	return key;
}

/* Calls */

static void free_call(struct call *call)
{
	TAILQ_REMOVE(&call->member->calls, call, link);
	call->member->call_count--;
	builder_free(&call->input);
	free(call);
}

static void answered(struct request *request, const osd_op_reply_t *reply,
		     const struct chain *data UNUSED)
{
	struct call *call = container_of(request, struct call, request);

	note(call->member->node->name, "tid %" PRIu64 " -> %d", request->tid, reply->result);
	if (reply->result == -EBLOCKLISTED)
		coordination_check_refusal(call->member->node);
	if (call->done)
		call->done(call, reply);
	free_call(call);
}

static struct call *new_call(struct member *member, struct key key, op_step_t step)
{
	struct call *call = NEW(struct call);

	call->member = member;
	call->key = key;
	call->steps[0] = step;
	call->request = (struct request){ .object = bytes_of(call->key.room, key.length),
					  .steps = { call->steps, 1 },
					  .done = answered };
	INVARIANT(chain_append(&call->request.data,
			       (struct slice){ NULL, &call->payload, step.data_length }) == 0);
	TAILQ_INSERT_TAIL(&member->calls, call, link);
	member->call_count++;
	return call;
}

static void send_call(struct call *call, const char *what)
{
	INVARIANT(client_submit(call->member->node->client, &call->request) == 0);
	note(call->member->node->name, "tid %" PRIu64 " %s", call->request.tid, what);
}

static void send_to_bell(struct member *member, op_step_t step, const char *what)
{
	send_call(new_call(member, whole(member)->bell, step), what);
}

/* Watches */

static void check_not_overdue(const struct member *member)
{
	if (member->last_poll_ns && member->watch.confirmed_ns > member->last_poll_ns)
		fail("C1", "the watch of %s has missed a notify, and goes on", member->node->name);
}

static void end_watch(struct member *member)
{
	check_not_overdue(member);
	member->watching = member->registered = false;
	member->owed = member->received = member->last_poll_ns = 0;
}

static void on_registered(struct watch *watch, int result)
{
	struct member *member = container_of(watch, struct member, watch);

	note(member->node->name, "watch %" PRIu64 " -> %d", watch->cookie, result);
	member->watching = member->registered = !result;
}

static void on_failed(struct watch *watch, int error)
{
	struct member *member = container_of(watch, struct member, watch);

	note(member->node->name, "watch %" PRIu64 " ends: %s", watch->cookie, strerror(-error));
	end_watch(member);
}

static void on_notified(struct watch *watch, const struct notification *notification)
{
	struct member *member = container_of(watch, struct member, watch);

	if (notification->payload.length != 1 ||
	    *notification->payload.data >= whole(member)->notifies)
		fail("C1", "%s gets a notify that nobody sent", member->node->name);
	note(member->node->name, "gets notify %u", *notification->payload.data);
	member->received |= UINT64_C(1) << *notification->payload.data;
	if (sim_chance(member->node->cluster->sim, 85))
		send_to_bell(member,
			     (op_step_t){ .code = STEP_NOTIFY_ACK,
					  .offset = watch->cookie,
					  .length = notification->id },
			     "acknowledges");
}

static void begin_watch(struct member *member)
{
	struct coordination *all = whole(member);

	member->watch = (struct watch){ .object = bytes_of(all->bell.room, all->bell.length),
					.cookie = ++all->last_cookie,
					.timeout_ns = SECONDS(sim_below(all->cluster->sim, 3)),
					.registered = on_registered,
					.notified = on_notified,
					.failed = on_failed };
	member->watching = true;
	INVARIANT(watch_start(&member->watch, member->node->client) == 0);
}

static void unwatch(struct member *member)
{
	watch_stop(&member->watch);
	end_watch(member);
	send_to_bell(member, (op_step_t){ .code = STEP_UNWATCH, .offset = member->watch.cookie },
		     "unwatches");
}

static void notify_done(struct call *call, const osd_op_reply_t *reply)
{
	struct coordination *all = whole(call->member);

	if (reply->result && reply->result != -ETIMEDOUT)
		return;
	for (struct member *member = all->members; member < all->members + MAX_NODES; member++)
		if ((member->owed & ~member->received) >> call->payload & 1 &&
		    !member->last_poll_ns)
			member->last_poll_ns = member->watch.request.submitted_ns;
}

static void notify(struct member *sender)
{
	struct coordination *all = whole(sender);
	uint64_t timeout_ns = MILLISECONDS(sim_chance(all->cluster->sim, 50) ? 20 : 1000);
	struct call *call = new_call(
		sender, all->bell,
		(op_step_t){ .code = STEP_NOTIFY, .length = timeout_ns, .data_length = 1 });

	call->payload = all->notifies++;
	call->done = notify_done;
	for (struct member *member = all->members; member < all->members + MAX_NODES; member++)
		member->owed |= (uint64_t)member->registered << call->payload;
	send_call(call, "notifies");
}

/* The lock */

static void lock_done(struct call *call, const osd_op_reply_t *reply)
{
	struct coordination *all = whole(call->member);

	call->member->locking = false;
	if (reply->result == -EBUSY || reply->result == -EBLOCKLISTED)
		return;
	if (reply->result)
		fail("C3", "%s cannot lock: %s", call->member->node->name,
		     strerror(-reply->result));
	for (struct member *member = all->members; member < all->members + MAX_NODES; member++)
		if (member->holds_lock)
			fail("C3", "%s gets the lock that %s holds", call->member->node->name,
			     member->node->name);
	call->member->holds_lock = true;
}

static void unlock_done(struct call *call, const osd_op_reply_t *reply)
{
	call->member->locking = false;
	call->member->holds_lock = reply->result == -EBLOCKLISTED;
	if (reply->result && !call->member->holds_lock)
		fail("C3", "%s cannot unlock: %s", call->member->node->name,
		     strerror(-reply->result));
}

static void toggle_lock(struct member *member)
{
	const char *method = member->holds_lock ? "unlock" : "lock";
	struct call *call =
		new_call(member, whole(member)->bell,
			 (op_step_t){ .code = STEP_CALL_WRITING, .key = bytes_of_string("lock") });
	struct builder *input = &call->input;
	size_t begun = pack_struct_begin(input);

	pack_string(input, bytes_of_string("name"));
	if (!member->holds_lock)
		pack_number(input, LOCK_TYPE_EXCLUSIVE, 1);
	/* The cookie, and for a lock the tag, the description, the duration and the flags. */
	for (int i = 0; i < 3; i++)
		pack_number(input, 0, 8);
	pack_struct_end(input, begun);
	call->method = (pair_t){ bytes_of_string(method), builder_bytes(input) };
	call->steps[0].pairs = (pair_list_t){ &call->method, 1 };
	call->done = member->holds_lock ? unlock_done : lock_done;
	member->holds_lock = false;
	member->locking = true;
	send_call(call, method);
}

/* The fence */

#define UNKNOWN_SIZE UINT64_MAX

static void check_checksum(const osd_op_reply_t *reply)
{
	struct unpacker in = { .rest = reply->steps.items[1].pairs.items->value };
	uint32_t expected = UINT32_MAX;

	for (uint64_t i = 0; i < reply->steps.items->size; i++)
		expected = crc32c(expected, "x", 1);
	if (unpack_number(&in, 4) != 1 || unpack_number(&in, 4) != (uint32_t)~expected)
		fail("I1", "a checksum is not that of the appended bytes");
}

static void measured(struct call *call, const osd_op_reply_t *reply)
{
	struct coordination *all = whole(call->member);
	uint64_t size = reply->result ? 0 : reply->steps.items->size;

	if (!reply->result)
		check_checksum(reply);
	if (reply->result == -EIO) {
		damage_check_refusal(all->cluster, call->request.object);
		size = UNKNOWN_SIZE;
	}
	if (all->stage++ == FENCE_CHECKING && size != all->size_at_fence &&
	    MAX(size, all->size_at_fence) != UNKNOWN_SIZE)
		fail("C2", "a fenced client has appended, from %" PRIu64 " bytes to %" PRIu64,
		     all->size_at_fence, size);
	all->size_at_fence = size;
}

static void measure(struct coordination *all)
{
	static const uint8_t crc_of_all[16] = { 2 }, seed[4];
	struct call *call = new_call(&all->members[all->cluster->operator_node->index],
				     key_for(all->fenced), (op_step_t){ .code = STEP_STAT });

	call->steps[call->request.steps.count++] =
		(op_step_t){ .code = STEP_CHECKSUM,
			     .key = bytes_of(seed, sizeof(seed)),
			     .value = bytes_of(crc_of_all, sizeof(crc_of_all)) };
	call->done = measured;
	send_call(call, "measures what the fenced client wrote");
}

static void order(struct coordination *all, const char *verb)
{
	operator_order(all->cluster,
		       json_pack("{ss ss so}", "prefix", "osd blocklist", "blocklistop", verb,
				 "addr", json_sprintf(INSTANCE_NAME_FORMAT, all->fenced)));
}

static void advance_fence(struct coordination *all)
{
	struct cluster *cluster = all->cluster;
	bool is_answered = TAILQ_EMPTY(&cluster->orders);

	if (all->stage == FENCE_OPEN && instance_of_node(all->victim) &&
	    sim_chance(cluster->sim, 5)) {
		all->fenced = instance_of_node(all->victim);
		order(all, "add");
	} else if ((all->stage == FENCE_ORDERED && is_answered) ||
		   (all->stage == FENCE_MEASURED && sim_chance(cluster->sim, 15))) {
		measure(all);
	} else if (all->stage == FENCE_CHECKED) {
		order(all, "rm");
	} else if (all->stage != FENCE_LIFTING || !is_answered) {
		return;
	}
	all->stage = all->stage == FENCE_LIFTING ? FENCE_OPEN : all->stage + 1;
}

static void append(struct member *member)
{
	struct call *call = new_call(member, key_for(instance_of_node(member->node)),
				     (op_step_t){ .code = STEP_APPEND, .data_length = 1 });

	call->payload = 'x';
	send_call(call, "appends");
}

void coordination_check_refusal(const struct node *client)
{
	const struct coordination *all = client->cluster->coordination;

	if (!all || client != all->victim || !all->fenced)
		fail("C2", "%s is refused, and was never blocklisted", client->name);
}

/* The whole */

static void act(struct member *member)
{
	struct coordination *all = whole(member);
	unsigned lot = sim_below(all->cluster->sim, 100);

	if (member->node->index == all->victim->index && instance_of_node(member->node) && lot % 2)
		append(member);
	if (lot < 30 && !member->watching)
		begin_watch(member);
	else if (lot < 2 && member->registered)
		unwatch(member);
	else if (lot >= 30 && lot < 45 && all->notifies < MOST_NOTIFIES)
		notify(member);
	else if (lot >= 90 && !member->locking)
		toggle_lock(member);
}

static void take_turn(struct sim_event *event)
{
	struct coordination *all = container_of(event, struct coordination, turn);
	struct cluster *cluster = all->cluster;

	FOR_EACH_NODE(client, cluster, cluster->of_kind[NODE_CLIENT]) {
		struct member *member = &all->members[client->index];

		check_not_overdue(member);
		if (client->process && !client->paused && member->call_count < MOST_CALLS)
			act(member);
	}
	advance_fence(all);
	sim_schedule(cluster->sim, event, sim_below(cluster->sim, all->pause_ns));
}

void coordination_begin(struct cluster *cluster, uint64_t pause_ns)
{
	struct coordination *all = cluster->coordination = NEW(struct coordination);

	all->cluster = cluster;
	all->bell = key_for(0);
	all->pause_ns = pause_ns;
	all->turn.fire = take_turn;
	for (unsigned i = 0; i < MAX_NODES; i++) {
		all->members[i].node = &cluster->nodes[i];
		TAILQ_INIT(&all->members[i].calls);
		if (cluster->nodes[i].kind == NODE_CLIENT)
			all->victim = &cluster->nodes[i];
	}
	send_to_bell(&all->members[cluster->operator_node->index],
		     (op_step_t){ .code = STEP_CREATE }, "creates the bell");
	sim_schedule(cluster->sim, &all->turn, 0);
}

void coordination_client_ended(struct node *client)
{
	struct coordination *all = client->cluster->coordination;
	struct call *call, *next;

	if (!all)
		return;

	struct member *member = &all->members[client->index];

	TAILQ_FOREACH_SAFE(call, &member->calls, link, next)
		free_call(call);
	end_watch(member);
	member->locking = member->holds_lock = false;
}

/* Every call is answered, and whoever has missed a notify has been told. */
static bool is_settled(void *coordination)
{
	const struct coordination *all = coordination;

	for (const struct member *member = all->members; member < all->members + MAX_NODES;
	     member++) {
		check_not_overdue(member);
		if (member->call_count || member->last_poll_ns ||
		    member->watching != member->registered)
			return false;
	}
	return true;
}

static bool has_no_watchers(void *coordination)
{
	const struct coordination *all = coordination;

	for (const struct member *member = all->members; member < all->members + MAX_NODES;
	     member++)
		if (member->watching)
			return false;
	return is_settled(coordination);
}

void coordination_settle(struct cluster *cluster, uint64_t limit_ns)
{
	struct coordination *all = cluster->coordination;

	if (!all)
		return;
	sim_unschedule(cluster->sim, &all->turn);
	if (!sim_run_until(cluster->sim, is_settled, all, limit_ns))
		fail("I11", "a watch, notify or lock is never answered");
	operator_order(cluster, json_pack("{ss}", "prefix", "osd blocklist clear"));
	operator_await(cluster);
	send_to_bell(&all->members[cluster->operator_node->index],
		     (op_step_t){ .code = STEP_REMOVE }, "removes the bell");
	if (!sim_run_until(cluster->sim, has_no_watchers, all, limit_ns))
		fail("C1", "a watch outlives its object");
}
