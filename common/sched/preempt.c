/*
 * Takes containers back. Room is made for one request at a time, on all of its nodes or on none,
 * and is claimed there, so that the victims cannot be granted it again.
 */
#include "common/sched/internal.h"

enum {
	MAX_VICTIMS = 256,	/* for one container */
	MAX_APPS_PER_LEAF = 64, /* that one tick makes room for */
	MAX_TRIES_PER_TICK = 1024
};
#define DEFAULT_WARNING_NS SECONDS(15)
#define CLAIM_GRACE_NS SECONDS(1)
#define BUSY_ENOUGH 0.8
/* Capacity preemption goes in rounds, each of which reclaims a part of each queue's excess. */
#define ROUND_NS SECONDS(3)
#define ROUND_PART 0.2
#define ROUND_MOST 0.1
#define TOLERATED_EXCESS 0.1
#define EPSILON 1e-9

enum motive {
	FOR_RISK,
	FOR_FAIR_SHARE,
	FOR_CAPACITY
};

struct plan {
	struct sched *sched;
	const struct sched_app *app;
	enum motive motive;
	double budget; /* of the total, for this round of capacity preemption */
	uint32_t tries, victim_count;
	struct sched_container *victims[MAX_VICTIMS];
};

static uint64_t kill_time(const struct sched *sched)
{
	return sched->now_ns + setting_or(sched->config->preemption_warning, DEFAULT_WARNING_NS);
}

/* Counts a container as revoked or, with -1, no longer. */
static void count_revoked(struct sched_container *container, int sign)
{
	container->revoked = sign > 0;
	for (uint32_t i = 0; i < container->part_count; i++)
		resources_add(&container->parts[i].node->revoked, &container->size, sign);
	if (container->app->user)
		resources_add(&container->app->user->leaf->revoked, &container->size,
			      sign * (int64_t)container->part_count);
}

void container_revoke(struct sched *sched, struct sched_container *container)
{
	count_revoked(container, 1);
	container->kill_ns = kill_time(sched);
	TAILQ_INSERT_TAIL(&sched->revoked, container, revoked_link);
	sched_note_changed(sched, container->app);
}

static double share_of(const struct sched *sched, const resources_t *amount)
{
	return resources_dominant_share(amount, &sched->total);
}

static double container_share(const struct sched *sched, const struct sched_container *container)
{
	return share_of(sched, &container->size) * container->part_count;
}

/* The same measure picks victims and beneficiaries, or they would take turns for ever. */
static double kept_share(const struct sched *sched, const struct sched_queue *leaf)
{
	resources_t kept = leaf->contender.used;

	resources_add(&kept, &leaf->revoked, -1);
	return share_of(sched, &kept);
}

static bool may_take(const struct plan *plan, const struct sched_container *container)
{
	const struct sched_app *holder = container->app;
	const struct sched_queue *leaf = holder->user ? holder->user->leaf : NULL;

	if (container->revoked || !leaf || holder->request.risk > plan->app->request.risk)
		return false;
	if (plan->motive == FOR_RISK)
		return holder->request.risk < plan->app->request.risk;
	if (plan->motive == FOR_CAPACITY && (leaf->reclaimable < EPSILON || plan->budget < EPSILON))
		return false;
	return leaf->config.preemptable && leaf != plan->app->user->leaf &&
	       kept_share(plan->sched, leaf) - container_share(plan->sched, container) + EPSILON >=
		       share_of(plan->sched, &leaf->fair_share);
}

static void count_victim(struct plan *plan, struct sched_container *victim, int sign)
{
	double share = sign * container_share(plan->sched, victim);

	count_revoked(victim, sign);
	victim->app->user->leaf->reclaimable -= share;
	plan->budget -= share;
}

static enum resource lacking_later(const struct sched_node *node, const resources_t *size)
{
	resources_t later = node->used;

	resources_add(&later, &node->revoked, -1);
	resources_add(&later, &node->claim.amount, 1);
	return resources_lacking(&later, size, &node->capacity);
}

static bool plan_room(struct plan *plan, struct sched_node *node)
{
	const struct sched_request *request = &plan->app->request;
	enum resource lacking = lacking_later(node, &request->size);
	struct sched_part *part;

	if (node->claim.leaf && node->claim.leaf != plan->app->user->leaf)
		return false;
	if (plan->motive == FOR_RISK
		    ? node->claim.leaf != NULL
		    : lacking != RESOURCES &&
			      resources_dominant_share(&node->used, &node->capacity) <= BUSY_ENOUGH)
		return false;
	LIST_FOREACH(part, &node->parts, link) {
		if (lacking == RESOURCES || plan->victim_count == MAX_VICTIMS)
			break;
		if (!part->container->size.of[lacking] || !may_take(plan, part->container))
			continue;
		plan->victims[plan->victim_count++] = part->container;
		count_victim(plan, part->container, 1);
		lacking = lacking_later(node, &request->size);
	}
	return lacking == RESOURCES;
}

static struct sched_node *node_of(const struct plan *plan, uint32_t index)
{
	const struct sched_request *request = &plan->app->request;
	const struct sched_source *nearest = request->sources;

	if (index < request->node_count)
		return plan->sched->nodes.items[request->nodes[index]];
	for (uint32_t i = 1; i < request->source_count; i++)
		if (request->sources[i].distance < nearest->distance)
			nearest = &request->sources[i];
	return plan->sched->nodes.items[nearest->node];
}

/* For one more container of the plan's application. */
static bool make_room(struct plan *plan)
{
	const struct sched_request *request = &plan->app->request;
	bool possible = true;

	plan->tries++;
	plan->victim_count = 0;
	for (uint32_t i = 0; possible && i < request_parts(request); i++)
		possible = plan_room(plan, node_of(plan, i));
	possible &= plan->victim_count > 0;
	for (uint32_t i = 0; i < plan->victim_count; i++) {
		if (possible) {
			count_revoked(plan->victims[i], -1);
			container_revoke(plan->sched, plan->victims[i]);
			plan->sched->preemptions++;
		} else {
			count_victim(plan, plan->victims[i], -1);
		}
	}
	for (uint32_t i = 0; possible && i < request_parts(request); i++) {
		struct sched_claim *claim = &node_of(plan, i)->claim;

		claim->leaf = plan->app->user->leaf;
		claim->risk = request->risk;
		claim->until_ns = kill_time(plan->sched) + CLAIM_GRACE_NS;
		resources_add(&claim->amount, &request->size, 1);
	}
	return possible;
}

void preempt_for_risk(struct sched *sched, const struct sched_app *app)
{
	struct plan plan;

	if (app->held || queues_cap(sched, app))
		return;
	plan.sched = sched;
	plan.app = app;
	plan.motive = FOR_RISK;
	plan.budget = 0;
	plan.tries = 0;
	make_room(&plan);
}

void claims_expire(struct sched *sched, uint64_t now_ns)
{
	FOR_EACH(node, sched->nodes) {
		if (!*node || !(*node)->claim.leaf || (*node)->claim.until_ns > now_ns)
			continue;
		(*node)->claim = (struct sched_claim){ 0 };
		lots_reopen(*node);
	}
}

/* What it holds, and what room is being made for. */
static resources_t promised_to(const struct sched *sched, const struct sched_queue *leaf)
{
	resources_t promised = leaf->contender.used;

	FOR_EACH(node, sched->nodes)
		if (*node && (*node)->claim.leaf == leaf)
			resources_add(&promised, &(*node)->claim.amount, 1);
	return promised;
}

static void raise_to(struct plan *plan, const struct sched_queue *leaf, double target)
{
	resources_t promised = promised_to(plan->sched, leaf);
	double claimed = share_of(plan->sched, &promised) - kept_share(plan->sched, leaf);
	uint32_t apps = 0;
	struct sched_user *user;

	TAILQ_FOREACH(user, &leaf->users, link) {
		TAILQ_FOREACH(plan->app, &user->running, user_link) {
			const struct sched_request *request = &plan->app->request;
			double each =
				share_of(plan->sched, &request->size) * request_parts(request);

			if (user->capped || ++apps > MAX_APPS_PER_LEAF + leaf->containers)
				break;
			for (uint32_t held = plan->app->held; held < request->wanted; held++) {
				/* Room that is being made already serves the first in line. */
				claimed -= each;
				if (claimed > -EPSILON)
					continue;
				if (share_of(plan->sched, &promised) + EPSILON >= target ||
				    plan->tries == MAX_TRIES_PER_TICK)
					return;
				if (!make_room(plan))
					break;
				resources_add(&promised, &request->size, request_parts(request));
			}
		}
	}
}

static bool has_lasted(uint64_t *since_ns, bool holds, uint64_t now_ns, uint64_t timeout_ns)
{
	*since_ns = holds ? MIN(*since_ns, now_ns) : UNSET;
	return holds && now_ns - *since_ns >= timeout_ns;
}

static bool is_waiting(const struct sched_queue *leaf)
{
	FOR_EACH_RESOURCE(r)
		if (leaf->short_of[r])
			return !leaf->capped;
	return false;
}

static void relieve_starved(struct plan *plan, struct sched_queue *leaf)
{
	const struct sched *sched = plan->sched;
	const queue_config_t *config = &leaf->config;
	double held = share_of(sched, &leaf->contender.used) + EPSILON;
	double minimum = share_of(sched, &leaf->contender.minimum);
	double fair = share_of(sched, &leaf->fair_share), target = 0;
	double threshold = setting_fraction(config->fair_share_threshold, 0.5);

	if (has_lasted(&leaf->below_minimum_ns, is_waiting(leaf) && held < minimum, sched->now_ns,
		       config->min_share_timeout))
		target = minimum;
	if (has_lasted(&leaf->below_share_ns, is_waiting(leaf) && held < threshold * fair,
		       sched->now_ns, config->fair_share_timeout))
		target = MAX(target, fair);
	if (target > 0)
		raise_to(plan, leaf, target);
}

static void reclaim_capacity(struct plan *plan)
{
	struct sched *sched = plan->sched;

	plan->motive = FOR_CAPACITY;
	plan->budget = ROUND_MOST;
	QUEUE_FOREACH(queue, sched) {
		double kept = kept_share(sched, queue);

		queue->reclaimable =
			kept > queue->guarantee * (1 + TOLERATED_EXCESS)
				? (kept - share_of(sched, &queue->fair_share)) * ROUND_PART
				: 0;
	}
	QUEUE_FOREACH(queue, sched)
		if (queue->is_leaf && queue->config.capacity != UNSET && is_waiting(queue))
			raise_to(plan, queue, share_of(sched, &queue->fair_share));
}

void preempt_for_shares(struct sched *sched)
{
	struct plan plan = { .sched = sched, .motive = FOR_FAIR_SHARE };

	QUEUE_FOREACH(queue, sched)
		if (queue->is_leaf)
			relieve_starved(&plan, queue);
	if (sched->config->capacity_preemption == true &&
	    sched->now_ns - sched->reclaimed_ns >= ROUND_NS) {
		sched->reclaimed_ns = sched->now_ns;
		reclaim_capacity(&plan);
	}
}
