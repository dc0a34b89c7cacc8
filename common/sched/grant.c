/* The step that grants one container, or finds why the next in line must wait. */
#include "common/sched/internal.h"

static void use_claim(struct sched_node *node, const struct sched_app *app)
{
	struct sched_claim *claim = &node->claim;

	if (!claim->leaf || !claim_admits(claim, app->user->leaf, app->request.risk))
		return;
	FOR_EACH_RESOURCE(r)
		claim->amount.of[r] -= MIN(claim->amount.of[r], app->request.size.of[r]);
	if (resources_equal(&claim->amount, &(resources_t){ 0 })) {
		*claim = (struct sched_claim){ 0 };
		lots_reopen(node);
	}
}

static void grant(struct sched *sched, struct sched_app *app, osd_id_t source)
{
	const struct sched_request *request = &app->request;
	uint32_t parts = request_parts(request);
	struct sched_container *container =
		must(calloc(1, sizeof(*container) + parts * sizeof(*container->parts)));

	*container = (struct sched_container){ ++sched->grants,	   app,
					       request->size,	   source,
					       sched->now_ns,	   request->risk,
					       .part_count = parts };
	for (uint32_t i = 0; i < parts; i++) {
		struct sched_part *part = &container->parts[i];

		part->container = container;
		part->node =
			sched->nodes.items[i < request->node_count ? request->nodes[i] : source];
		LIST_INSERT_HEAD(&part->node->parts, part, link);
	}
	TAILQ_INSERT_TAIL(&app->containers, container, link);
	container_charge(sched, container, 1);
	for (uint32_t i = 0; i < parts; i++)
		use_claim(container->parts[i].node, app);
	/* A user's limit grows with what its queue holds. */
	sched->caps_outdated |= app->user->leaf->config.minimum_user_limit != UNSET;
	delay_reset(sched, app);
	app_line_up(sched, app);
	sched_note_changed(sched, app);
}

static enum resource lacking_for(const struct sched *sched, const struct sched_app *app,
				 osd_id_t id)
{
	return node_lacking(sched->nodes.items[id], app->user->leaf, app->request.risk,
			    &app->request.size);
}

static bool holds_less_risk(const struct sched_node *node, enum risk risk)
{
	return node->held_at[RISK_MISPLACED] ||
	       (risk == RISK_ENDANGERED && node->held_at[RISK_DEGRADED]);
}

static bool waits_at(struct sched *sched, struct sched_app *app, osd_id_t id)
{
	enum resource lacking = lacking_for(sched, app, id);

	if (lacking == RESOURCES)
		return false;
	if (app->lot->key.node->id == id) {
		lot_close(app->lot, lacking);
	} else {
		lot_move(app, sched->nodes.items[id], lacking);
	}
	if (app->request.risk > RISK_MISPLACED &&
	    holds_less_risk(sched->nodes.items[id], app->request.risk))
		preempt_for_risk(sched, app);
	return true;
}

/* The nearest with room, or else the nearest; of two such, the less busy. */
static const struct sched_source *best_source(const struct sched *sched,
					      const struct sched_app *app, enum distance farthest)
{
	const struct sched_source *best = NULL;
	double best_cost = 0;

	for (uint32_t i = 0; i < app->request.source_count; i++) {
		const struct sched_source *source = &app->request.sources[i];
		const struct sched_node *node = sched->nodes.items[source->node];
		double cost = 100 * node_is_too_small(node, &app->request.size) +
			      10 * (lacking_for(sched, app, node->id) != RESOURCES) +
			      2 * source->distance +
			      MIN(resources_dominant_share(&node->used, &node->capacity), 1);

		if (source->distance <= farthest && (!best || cost < best_cost)) {
			best = source;
			best_cost = cost;
		}
	}
	return best;
}

static bool waits_at_a_node(struct sched *sched, struct sched_app *app)
{
	const struct sched_request *request = &app->request;

	/* If the lot's own node is full, one step settles all who wait there. */
	for (uint32_t i = 0; i < request->node_count; i++)
		if (request->nodes[i] == app->lot->key.node->id &&
		    waits_at(sched, app, request->nodes[i]))
			return true;
	for (uint32_t i = 0; i < request->node_count; i++)
		if (waits_at(sched, app, request->nodes[i]))
			return true;
	return false;
}

/* Its nodes have room. */
static void try_to_grant(struct sched *sched, struct sched_app *app)
{
	if (queues_cap(sched, app))
		return;
	if (!app->request.source_count) {
		grant(sched, app, NO_OSD);
		return;
	}
	delay_begin(sched, app);

	osd_id_t source = best_source(sched, app, app->allowed)->node;

	if (!waits_at(sched, app, source))
		grant(sched, app, source);
}

/* Turning an application away changes no share, so it stays the leaf's turn. Returns spare steps
 * used. */
static uint32_t serve_leaf(struct sched *sched, const struct sched_queue *leaf,
			   uint32_t spare_steps)
{
	const struct sched_lot *lot = lots_first(leaf);
	enum risk risk = lot->rank.risk;
	uint32_t used = 0;

	while (waits_at_a_node(sched, lot->apps.items[0].app)) {
		lot = lots_first(leaf);
		if (!lot || lot->rank.risk != risk || used == spare_steps)
			return used;
		used++;
	}
	try_to_grant(sched, lot->apps.items[0].app);
	return used;
}

static bool admit_one(struct sched *sched)
{
	struct sched_app *oldest = NULL;
	struct sched_user *user;

	if (!sched->may_admit)
		return false;
	TAILQ_FOREACH(user, &sched->users, all_link) {
		struct sched_app *app = TAILQ_FIRST(&user->pending);

		if (app && (!oldest || app->rank.arrival < oldest->rank.arrival) &&
		    queues_admit(sched, user))
			oldest = app;
	}
	if (oldest)
		app_start_running(sched, oldest);
	sched->may_admit = oldest != NULL;
	return sched->may_admit;
}

bool sched_run(struct sched *sched, uint64_t now_ns, uint32_t steps)
{
	sched->now_ns = now_ns;
	while (steps--) {
		if (sched_move_one(sched) || admit_one(sched) || delay_relax_one(sched))
			continue;
		queues_prepare(sched);

		struct sched_queue *leaf = queues_next_leaf(sched);

		if (!leaf)
			return false;
		steps -= serve_leaf(sched, leaf, steps);
	}
	return true;
}

void sched_tick(struct sched *sched, uint64_t now_ns)
{
	struct sched_container *container, *next;

	sched->now_ns = now_ns;
	TAILQ_FOREACH_SAFE(container, &sched->revoked, revoked_link, next)
		if (container->kill_ns <= now_ns)
			sched_release(sched, container);
	claims_expire(sched, now_ns);
	if (!TAILQ_EMPTY(&sched->misplaced))
		return;
	queues_drop_unused(sched);
	if (sched->total_changed)
		queues_prepare(sched);
	queues_divide(sched);
	preempt_for_shares(sched);
	sched->may_admit = true;
}

bool sched_is_stranded(const struct sched_app *app)
{
	const struct sched_lot *lot = app->lot;

	return !app->user ||
	       (!app->held && lot && node_is_too_small(lot->key.node, &lot->key.size));
}

void sched_explain(const struct sched_app *app, struct error *reason)
{
	const struct sched_lot *lot = app->lot;

	reason->text[0] = '\0';
	if (!app->user) {
		error_set(reason, 0, "%s, so it runs at the minimum grant", app->rejection);
		return;
	}
	if (!app->running && app->request.wanted)
		error_set(reason, 0, "its queue or pool is at its limit of running applications");
	if (!lot)
		return;
	ANCESTOR_FOREACH(queue, app->user->leaf)
		if (queue->capped)
			error_set(reason, 0, "queue %.*s is at its maximum",
				  BYTES_ARG(queue->config.path));
	if (reason->text[0])
		return;
	if (app->user->capped)
		error_set(reason, 0, "its pool is at the user limit of its queue");
	else if (lot->lacking == RESOURCES)
		error_set(reason, 0, "it is in line");
	else if (resources_equal(&lot->key.node->capacity, &(resources_t){ 0 }))
		error_set(reason, 0, "osd.%d has not reported its capacity", lot->key.node->id);
	else
		error_set(reason, 0, "osd.%d has no %s to spare%s", lot->key.node->id,
			  resource_name(lot->lacking),
			  app->delayed ? ", and it holds out for a near source" : "");
}
