/* Applications, nodes and containers, and their accounts. */
#include "common/sched/internal.h"

const char *const risk_names[RISKS] = { "misplaced", "degraded", "endangered" };

static void free_retired(struct sched *sched)
{
	struct sched_queue *root, *next;

	TAILQ_FOREACH_SAFE(root, &sched->retired, link, next)
		queue_free(root);
	TAILQ_INIT(&sched->retired);
}

void sched_configure(struct sched *sched, const sched_config_t *config)
{
	struct config_draft draft;

	config_draft_init(&draft, config);
	free(sched->config);
	sched->config = must(codec_clone(&sched_config_codec, &draft.config));
	config_draft_free(&draft);
	claims_expire(sched, UINT64_MAX);
	if (sched->root)
		TAILQ_INSERT_TAIL(&sched->retired, sched->root, link);
	TAILQ_CONCAT(&sched->apps, &sched->misplaced, link);
	TAILQ_CONCAT(&sched->misplaced, &sched->apps, link);
	sched->generation++;
	queues_build(sched);
}

struct sched *sched_create(const sched_config_t *config)
{
	struct sched *sched = NEW(struct sched);

	TAILQ_INIT(&sched->apps);
	TAILQ_INIT(&sched->misplaced);
	TAILQ_INIT(&sched->retired);
	TAILQ_INIT(&sched->changed);
	TAILQ_INIT(&sched->delayed[DISTANCE_HOST]);
	TAILQ_INIT(&sched->delayed[DISTANCE_RACK]);
	TAILQ_INIT(&sched->users);
	TAILQ_INIT(&sched->revoked);
	TAILQ_INIT(&sched->rejected);
	sched_configure(sched, config);
	return sched;
}

void sched_destroy(struct sched *sched)
{
	free_retired(sched);
	HASH_CLEAR(hh, sched->queues);
	queue_free(sched->root);
	FOR_EACH(node, sched->nodes) {
		if (*node)
			free((*node)->lots.items);
		free(*node);
	}
	free(sched->nodes.items);
	free(sched->config);
	free(sched);
}

void sched_note_changed(struct sched *sched, struct sched_app *app)
{
	if (!app->changed)
		TAILQ_INSERT_TAIL(&sched->changed, app, changed_link);
	app->changed = true;
}

struct sched_app *sched_next_changed(struct sched *sched)
{
	struct sched_app *app = TAILQ_FIRST(&sched->changed);

	if (app) {
		TAILQ_REMOVE(&sched->changed, app, changed_link);
		app->changed = false;
	}
	return app;
}

static struct sched_node *node_get(struct sched *sched, osd_id_t id)
{
	INVARIANT(id >= 0 && id < MAX_OSDS);
	while (sched->nodes.count <= (uint32_t)id)
		APPEND(sched->nodes, NULL);
	if (!sched->nodes.items[id]) {
		sched->nodes.items[id] = NEW(struct sched_node);
		sched->nodes.items[id]->id = id;
	}
	return sched->nodes.items[id];
}

static void node_count_app(struct sched *sched, struct sched_node *node, int sign)
{
	node->apps += sign;
	if (node->apps == (sign > 0)) {
		resources_add(&sched->total, &node->capacity, sign);
		sched->total_changed = true;
	}
}

bool claim_admits(const struct sched_claim *claim, const struct sched_queue *leaf, enum risk risk)
{
	return !claim->leaf || risk > claim->risk || (risk == claim->risk && leaf == claim->leaf);
}

enum resource node_lacking(const struct sched_node *node, const struct sched_queue *leaf,
			   enum risk risk, const resources_t *size)
{
	resources_t taken = node->used;

	if (!claim_admits(&node->claim, leaf, risk))
		resources_add(&taken, &node->claim.amount, 1);
	return resources_lacking(&taken, size, &node->capacity);
}

void sched_set_capacity(struct sched *sched, osd_id_t id, const resources_t *capacity)
{
	struct sched_node *node = node_get(sched, id);
	const resources_t none = { 0 };
	struct sched_part *part;

	if (resources_equal(capacity, &node->capacity))
		return;
	sched->live_nodes +=
		resources_equal(&node->capacity, &none) - resources_equal(capacity, &none);
	if (node->apps) {
		resources_add(&sched->total, &node->capacity, -1);
		resources_add(&sched->total, capacity, 1);
		sched->total_changed = true;
	}
	node->capacity = *capacity;
	LIST_FOREACH(part, &node->parts, link) {
		resources_t kept = node->used;

		resources_add(&kept, &node->revoked, -1);
		if (!part->container->revoked &&
		    resources_lacking(&none, &kept, capacity) != RESOURCES)
			container_revoke(sched, part->container);
	}
	lots_reopen(node);
	lots_turn_away(node);
}

/* Puts it in line for another container, at the place that its usage earns it. */
void app_line_up(struct sched *sched, struct sched_app *app)
{
	lot_leave(app);
	if (!app->running || app->held >= app->request.wanted) {
		delay_end(sched, app);
		return;
	}

	uint64_t policy = app->user->leaf->config.policy;

	app->rank.risk = app->request.risk;
	app->rank.order = policy == POLICY_FIFO ? 0 : app->request.order;
	/* So an application outside the plan goes first for one container, and last for more. */
	app->rank.share = policy == POLICY_FIFO || app->rank.order ? 0
			  : policy == POLICY_FAIR
				  ? resource_share(&app->used, &sched->total, RESOURCE_MEMORY)
				  : resources_dominant_share(&app->used, &sched->total);
	lot_enter(app, sched->nodes.items[app->request.nodes[0]], RESOURCES);
}

static void charge_queues(const struct sched_container *container, int sign)
{
	struct sched_user *user = container->app->user;
	int64_t times = sign * (int64_t)container->part_count;

	if (!user)
		return;
	resources_add(&user->used, &container->size, times);
	if (container->revoked)
		resources_add(&user->leaf->revoked, &container->size, times);
	ANCESTOR_FOREACH(queue, user->leaf) {
		resources_add(&queue->contender.used, &container->size, times);
		queue->containers += sign;
		queue->stale = true;
	}
}

void container_charge(struct sched *sched, struct sched_container *container, int sign)
{
	struct sched_app *app = container->app;

	app->held += sign;
	resources_add(&app->used, &container->size, sign * (int64_t)container->part_count);
	charge_queues(container, sign);
	for (uint32_t i = 0; i < container->part_count; i++) {
		struct sched_node *node = container->parts[i].node;

		resources_add(&node->used, &container->size, sign);
		node->held_at[container->risk] += sign;
		if (container->revoked)
			resources_add(&node->revoked, &container->size, sign);
		node_count_app(sched, node, sign);
	}
}

static void drop(struct sched *sched, struct sched_container *container)
{
	container_charge(sched, container, -1);
	for (uint32_t i = 0; i < container->part_count; i++) {
		LIST_REMOVE(&container->parts[i], link);
		lots_reopen(container->parts[i].node);
	}
	if (container->revoked)
		TAILQ_REMOVE(&sched->revoked, container, revoked_link);
	TAILQ_REMOVE(&container->app->containers, container, link);
	sched->caps_outdated = true;
	free(container);
}

void sched_release(struct sched *sched, struct sched_container *container)
{
	struct sched_app *app = container->app;

	drop(sched, container);
	app_line_up(sched, app);
	sched_note_changed(sched, app);
}

static struct sched_user *user_get(struct sched *sched, struct sched_queue *leaf, bytes_t name)
{
	struct sched_user *user;

	TAILQ_FOREACH(user, &leaf->users, link)
		if (bytes_equal(*user->name, name))
			return user;
	user = NEW(struct sched_user);
	user->leaf = leaf;
	user->serial = ++sched->arrivals;
	user->name = must(codec_clone(&bytes_codec, &name));
	TAILQ_INIT(&user->running);
	TAILQ_INIT(&user->pending);
	TAILQ_INIT(&user->idle);
	TAILQ_INSERT_TAIL(&leaf->users, user, link);
	TAILQ_INSERT_TAIL(&sched->users, user, all_link);
	return user;
}

static void count_running(struct sched_app *app, int sign)
{
	app->running = sign > 0;
	app->user->running_count += sign;
	ANCESTOR_FOREACH(queue, app->user->leaf)
		queue->running += sign;
}

void app_start_running(struct sched *sched, struct sched_app *app)
{
	TAILQ_REMOVE(&app->user->pending, app, user_link);
	TAILQ_INSERT_TAIL(&app->user->running, app, user_link);
	count_running(app, 1);
	app_line_up(sched, app);
}

static void count_in_queues(struct sched_app *app, int sign)
{
	struct sched_container *container;

	TAILQ_FOREACH(container, &app->containers, link)
		charge_queues(container, sign);
	ANCESTOR_FOREACH(queue, app->user->leaf)
		queue->apps += sign;
}

static struct sched_apps *list_of(const struct sched_app *app)
{
	if (app->running)
		return &app->user->running;
	return app->request.wanted ? &app->user->pending : &app->user->idle;
}

static void join_queue(struct sched *sched, struct sched_app *app)
{
	struct sched_queue *leaf =
		rules_place(sched, app->names, app->request.risk, &app->rejection);
	struct sched_container *container;

	app->generation = sched->generation;
	TAILQ_INSERT_TAIL(&sched->apps, app, link);
	if (!leaf) {
		sched->rejected_count++;
		TAILQ_INSERT_TAIL(&sched->rejected, app, user_link);
		sched_note_changed(sched, app);
		TAILQ_FOREACH(container, &app->containers, link)
			if (!container->revoked)
				container_revoke(sched, container);
		return;
	}
	app->user = user_get(sched, leaf, app->names->user);
	count_in_queues(app, 1);
	TAILQ_INSERT_TAIL(list_of(app), app, user_link);
	if (!app->request.wanted)
		return;
	/* No limit on running applications holds up a PG that is about to lose data. */
	if (app->request.risk == RISK_ENDANGERED ||
	    (!sched->may_admit && TAILQ_FIRST(&app->user->pending) == app &&
	     queues_admit(sched, app->user)))
		app_start_running(sched, app);
	else
		sched->may_admit = true;
}

static void leave_queue(struct sched *sched, struct sched_app *app)
{
	struct sched_user *user = app->user;

	TAILQ_REMOVE(app->generation == sched->generation ? &sched->apps : &sched->misplaced, app,
		     link);
	if (!user) {
		sched->rejected_count--;
		TAILQ_REMOVE(&sched->rejected, app, user_link);
		sched_note_changed(sched, app);
		return;
	}
	delay_end(sched, app);
	lot_leave(app);
	TAILQ_REMOVE(list_of(app), app, user_link);
	if (app->running)
		count_running(app, -1);
	count_in_queues(app, -1);
	app->user = NULL;
	sched->may_admit = sched->caps_outdated = true;
	if (!TAILQ_EMPTY(&user->running) || !TAILQ_EMPTY(&user->pending) ||
	    !TAILQ_EMPTY(&user->idle))
		return;
	TAILQ_REMOVE(&user->leaf->users, user, link);
	TAILQ_REMOVE(&sched->users, user, all_link);
	free(user->name);
	free(user);
}

static void count_request(struct sched *sched, const struct sched_request *request, int sign)
{
	for (uint32_t i = 0; i < request->node_count; i++)
		node_count_app(sched, node_get(sched, request->nodes[i]), sign);
	for (uint32_t i = 0; i < request->source_count; i++)
		node_count_app(sched, node_get(sched, request->sources[i].node), sign);
}

static bool same_sources(const struct sched_request *a, const struct sched_request *b)
{
	return a->source_count == b->source_count &&
	       !memcmp(a->sources, b->sources, a->source_count * sizeof(*a->sources));
}

static bool same_request(const struct sched_request *a, const struct sched_request *b)
{
	return resources_equal(&a->size, &b->size) && a->wanted == b->wanted &&
	       a->order == b->order && a->node_count == b->node_count && same_sources(a, b) &&
	       !memcmp(a->nodes, b->nodes, a->node_count * sizeof(*a->nodes));
}

void sched_submit(struct sched *sched, struct sched_app *app, const sched_names_t *names,
		  const struct sched_request *request)
{
	bool is_new = !app->names;
	bool moves = is_new || request->risk != app->request.risk ||
		     !request->wanted != !app->request.wanted ||
		     !bytes_equal(names->user, app->names->user) ||
		     !bytes_equal(names->group, app->names->group) ||
		     !bytes_equal(names->queue, app->names->queue);
	bool keeps_sources = !is_new && same_sources(request, &app->request);

	INVARIANT(request->node_count && request->risk < RISKS);
	if (!moves && same_request(request, &app->request))
		return;
	if (is_new) {
		app->rank.arrival = ++sched->arrivals;
		TAILQ_INIT(&app->containers);
	} else if (moves) {
		leave_queue(sched, app);
	}
	count_request(sched, request, 1);
	count_request(sched, &app->request, -1);
	app->request = *request;
	if (!keeps_sources)
		delay_reset(sched, app);
	if (moves) {
		free(app->names);
		app->names = must(codec_clone(&sched_names_codec, names));
		join_queue(sched, app);
	} else {
		sched->caps_outdated = true;
		app_line_up(sched, app);
	}
}

void sched_finish(struct sched *sched, struct sched_app *app)
{
	struct sched_container *container, *next;

	leave_queue(sched, app);
	TAILQ_FOREACH_SAFE(container, &app->containers, link, next)
		drop(sched, container);
	count_request(sched, &app->request, -1);
	if (app->changed)
		TAILQ_REMOVE(&sched->changed, app, changed_link);
	free(app->names);
	*app = (struct sched_app){ 0 };
}

bool sched_move_one(struct sched *sched)
{
	struct sched_app *app = TAILQ_FIRST(&sched->misplaced);

	if (app) {
		leave_queue(sched, app);
		join_queue(sched, app);
	} else if (!TAILQ_EMPTY(&sched->retired)) {
		free_retired(sched);
	}
	return app != NULL;
}
