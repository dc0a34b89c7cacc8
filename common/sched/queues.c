/* The tree of queues: whose turn it is, the limits on each, and the share that each is due. */
#include "common/sched/internal.h"

#define NO_LIMIT (UINT64_C(1) << 62)

struct sched_queue *queue_find(const struct sched *sched, bytes_t path)
{
	struct sched_queue *queue = NULL;

	if (path.length)
		HASH_FIND(hh, sched->queues, path.data, path.length, queue);
	return queue;
}

static bool has_capacity_parent(const struct sched_queue *queue)
{
	return queue->parent && queue->parent->config.policy == POLICY_CAPACITY;
}

static void inherit(struct sched_queue *queue, const sched_config_t *all)
{
	queue_config_t *own = &queue->config;
	const queue_config_t *above = queue->parent ? &queue->parent->config : &all->defaults;

	own->policy = sched_config_policy(all, own, queue->is_leaf);
	own->min_share_timeout = setting_or(own->min_share_timeout, above->min_share_timeout);
	own->fair_share_timeout = setting_or(own->fair_share_timeout, above->fair_share_timeout);
	own->fair_share_threshold =
		setting_or(own->fair_share_threshold, above->fair_share_threshold);
	own->preemptable = above->preemptable && own->preemptable;
	own->master_share = setting_or(own->master_share, above->master_share);
	if (!queue->parent)
		return;
	own->max_running_apps = setting_or(own->max_running_apps, all->defaults.max_running_apps);
	if (!own->maximum.fraction && resources_equal(&own->maximum.amount, &(resources_t){ 0 }))
		own->maximum = all->defaults.maximum;
}

static void resolve_bounds(struct sched_queue *queue, const resources_t *total)
{
	const sched_bound_t *least = &queue->config.minimum, *most = &queue->config.maximum;
	double ceiling =
		MIN(queue->ceiling, most->fraction ? setting_fraction(most->fraction, 1) : 1);

	queue->contender.minimum =
		least->fraction ? resources_scaled(total, setting_fraction(least->fraction, 0))
				: least->amount;
	queue->maximum = resources_scaled(total, ceiling);
	FOR_EACH_RESOURCE(r) {
		if (ceiling == 1)
			queue->maximum.of[r] = NO_LIMIT;
		if (most->amount.of[r])
			queue->maximum.of[r] = MIN(queue->maximum.of[r], most->amount.of[r]);
	}
	queue->stale = true;
}

struct sched_queue *queue_add(struct sched *sched, struct sched_queue *parent,
			      const queue_config_t *config, bool is_leaf)
{
	struct sched_queue *queue = must(calloc(1, sizeof(*queue) + config->path.length));

	queue->config = *config;
	queue->config.path = bytes_copy(queue + 1, config->path);
	queue->parent = parent;
	queue->is_leaf = is_leaf;
	queue->below_minimum_ns = queue->below_share_ns = UNSET;
	TAILQ_INIT(&queue->children);
	TAILQ_INIT(&queue->users);
	inherit(queue, sched->config);
	queue->contender.weight = has_capacity_parent(queue) ? setting_fraction(config->capacity, 0)
							     : setting_fraction(config->weight, 1);
	queue->guarantee = parent ? parent->guarantee * setting_fraction(config->capacity, 1) : 1;
	queue->ceiling =
		parent ? parent->ceiling * setting_fraction(config->maximum_capacity, 1) : 1;
	resolve_bounds(queue, &sched->total);
	if (parent)
		TAILQ_INSERT_TAIL(&parent->children, queue, link);
	HASH_ADD_KEYPTR(hh, sched->queues, queue + 1, config->path.length, queue);
	must(queue->hh.tbl);
	sched->total_changed = true;
	return queue;
}

void queues_build(struct sched *sched)
{
	const queue_config_list_t *configs = &sched->config->queues;
	struct queue_place *places = sched_config_places(sched->config);

	HASH_CLEAR(hh, sched->queues);
	FOR_EACH(config, *configs)
		queue_add(sched, queue_find(sched, queue_path_parent(config->path)), config,
			  places[config - configs->items].is_leaf);
	free(places);
	sched->root = sched->queues;
}

void queue_free(struct sched_queue *queue)
{
	struct sched_queue *child, *next;

	INVARIANT(!queue->apps);
	TAILQ_FOREACH_SAFE(child, &queue->children, link, next)
		queue_free(child);
	free(queue);
}

void queues_drop_unused(struct sched *sched)
{
	struct sched_queue *queue, *next;

	HASH_ITER(hh, sched->queues, queue, next) {
		if (!queue->is_dynamic || queue->apps || !TAILQ_EMPTY(&queue->children))
			continue;
		for (uint32_t id = 0; id < sched->nodes.count; id++)
			if (sched->nodes.items[id] && sched->nodes.items[id]->claim.leaf == queue)
				sched->nodes.items[id]->claim.until_ns = 0;
		claims_expire(sched, sched->now_ns);
		queue_mark_stale(queue->parent);
		TAILQ_REMOVE(&queue->parent->children, queue, link);
		HASH_DEL(sched->queues, queue);
		queue_free(queue);
	}
}

void queue_mark_stale(struct sched_queue *queue)
{
	for (; queue && !queue->stale; queue = queue->parent)
		queue->stale = true;
}

void queues_prepare(struct sched *sched)
{
	struct sched_user *user;

	if (!sched->total_changed && !sched->caps_outdated)
		return;
	QUEUE_FOREACH(queue, sched) {
		if (sched->total_changed)
			resolve_bounds(queue, &sched->total);
		if (queue->capped)
			queue_mark_stale(queue);
		queue->capped = false;
	}
	TAILQ_FOREACH(user, &sched->users, all_link) {
		if (user->capped)
			queue_mark_stale(user->leaf);
		user->capped = false;
	}
	sched->total_changed = sched->caps_outdated = false;
}

static double counted_share(const struct sched_queue *queue)
{
	double share = 0;

	FOR_EACH_RESOURCE(r)
		share = MAX(share, queue->contender.counted[r]);
	return share / MAX(queue->contender.weight, 1e-9);
}

/*
 * Hierarchical DRF. Children that can take more count as if each had only the lowest share among
 * them, so that one which is ahead cannot make its parent look served. Blocked ones count in full.
 */
static void count_children(struct sched_queue *queue)
{
	struct sched_queue *child;
	double lowest = -1;

	TAILQ_FOREACH(child, &queue->children, link)
		if (child->ready_risk >= 0 && (lowest < 0 || counted_share(child) < lowest))
			lowest = counted_share(child);
	memset(queue->contender.counted, 0, sizeof(queue->contender.counted));
	TAILQ_FOREACH(child, &queue->children, link) {
		double share = counted_share(child);
		double scale = child->ready_risk >= 0 && share > 0 ? lowest / share : 1;

		FOR_EACH_RESOURCE(r)
			queue->contender.counted[r] += child->contender.counted[r] * scale;
	}
}

/* What a blocked leaf holds of an exhausted resource is no part of its parent's share. */
static void refresh_leaf(struct sched_queue *leaf, const resources_t *total)
{
	const struct sched_lot *first = lots_first(leaf);

	leaf->ready_risk = first ? (int)first->rank.risk : -1;
	FOR_EACH_RESOURCE(r)
		leaf->contender.counted[r] =
			!first && leaf->short_of[r]
				? 0
				: resource_share(&leaf->contender.used, total, r);
}

static bool precedes(const struct sched_queue *a, const struct sched_queue *b)
{
	if (a->ready_risk != b->ready_risk)
		return a->ready_risk > b->ready_risk;

	int order = standing_compare(&a->standing, &b->standing);

	return (order ? order : bytes_compare(a->config.path, b->config.path)) < 0;
}

static void refresh(struct sched_queue *queue, const resources_t *total)
{
	struct sched_queue *child;

	queue->stale = false;
	queue->best = NULL;
	TAILQ_FOREACH(child, &queue->children, link) {
		if (child->stale)
			refresh(child, total);
		if (child->ready_risk >= 0 && (!queue->best || precedes(child, queue->best)))
			queue->best = child;
	}
	queue->ready_risk = queue->best ? queue->best->ready_risk : -1;
	if (queue->is_leaf)
		refresh_leaf(queue, total);
	else if (queue->parent)
		count_children(queue);
	if (queue->capped)
		queue->ready_risk = -1;
	if (queue->parent && queue->ready_risk >= 0)
		queue->standing =
			standing_of(&queue->contender, total, queue->parent->config.policy);
}

struct sched_queue *queues_next_leaf(struct sched *sched)
{
	struct sched_queue *queue = sched->root;

	if (queue->stale)
		refresh(queue, &sched->total);
	if (queue->ready_risk < 0)
		return NULL;
	while (!queue->is_leaf)
		queue = queue->best;
	return queue;
}

static bool is_over_user_limit(const struct sched_user *user, const resources_t *more,
			       const resources_t *total)
{
	const struct sched_queue *leaf = user->leaf;
	const struct sched_user *other;
	resources_t of_leaf = leaf->contender.used, of_user = user->used;
	double pool = leaf->guarantee, users = 0;

	TAILQ_FOREACH(other, &leaf->users, link)
		users += other->running_count > 0;
	resources_add(&of_user, more, 1);
	resources_add(&of_leaf, more, 1);
	pool = MAX(pool, resources_dominant_share(&of_leaf, total));

	double limit = pool * MAX(1 / users, setting_fraction(leaf->config.minimum_user_limit, 1));
	double most = leaf->guarantee * setting_fraction(leaf->config.user_limit_factor, 1);

	return resources_dominant_share(&of_user, total) > MIN(limit, most) + 1e-9;
}

/* Whoever holds nothing may have one container, so that no limit can stop recovery. */
bool queues_cap(const struct sched *sched, const struct sched_app *app)
{
	struct sched_user *user = app->user;
	resources_t more = { 0 };

	resources_add(&more, &app->request.size, request_parts(&app->request));
	ANCESTOR_FOREACH(queue, user->leaf) {
		if (queue->containers && resources_lacking(&queue->contender.used, &more,
							   &queue->maximum) != RESOURCES) {
			queue->capped = true;
			queue_mark_stale(queue);
			return true;
		}
	}
	user->capped = has_capacity_parent(user->leaf) &&
		       !resources_equal(&user->used, &(resources_t){ 0 }) &&
		       is_over_user_limit(user, &more, &sched->total);
	if (user->capped)
		queue_mark_stale(user->leaf);
	return user->capped;
}

resources_t sched_maximum_of(const struct sched_app *app)
{
	resources_t least = { { NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT } };

	ANCESTOR_FOREACH(queue, app->user ? app->user->leaf : NULL)
		FOR_EACH_RESOURCE(r)
			if (queue->maximum.of[r])
				least.of[r] = MIN(least.of[r], queue->maximum.of[r]);
	return least;
}

static bool user_is_at_limit(const struct sched *sched, bytes_t name)
{
	uint64_t limit = sched->config->user_max_running_apps, running = 0;
	const struct sched_user *user;

	FOR_EACH(own, sched->config->users)
		if (bytes_equal(own->user, name))
			limit = own->max_running_apps;
	if (limit == UNSET)
		return false;
	TAILQ_FOREACH(user, &sched->users, all_link)
		if (bytes_equal(*user->name, name))
			running += user->running_count;
	return running >= limit;
}

bool queues_admit(const struct sched *sched, const struct sched_user *user)
{
	const struct sched_queue *leaf = user->leaf;
	double memory = has_capacity_parent(leaf)
				? leaf->guarantee * (double)sched->total.of[RESOURCE_MEMORY]
				: (double)leaf->fair_share.of[RESOURCE_MEMORY];

	ANCESTOR_FOREACH(queue, user->leaf)
		if (queue->running >= queue->config.max_running_apps)
			return false;
	if (leaf->running && leaf->config.master_share < SCHED_ONE &&
	    (leaf->running + 1.0) * MASTER_MEMORY >
		    memory * setting_fraction(leaf->config.master_share, 1) + 1e-3)
		return false;
	return !user_is_at_limit(sched, *user->name);
}

static resources_t *share_of(struct sched_queue *queue, bool steady)
{
	return steady ? &queue->steady_share : &queue->fair_share;
}

static void divide(struct sched_queue *parent, enum resource resource, bool steady)
{
	struct fair_claim claims[MAX_QUEUES];
	struct sched_queue *child;
	size_t count = 0;

	TAILQ_FOREACH(child, &parent->children, link)
		if (steady || child->apps)
			claims[count++] = (struct fair_claim){
				.weight = child->contender.weight,
				.minimum = child->contender.minimum.of[resource],
				.maximum = child->maximum.of[resource],
			};
	fair_shares_divide(claims, count, share_of(parent, steady)->of[resource]);
	count = 0;
	TAILQ_FOREACH(child, &parent->children, link)
		share_of(child, steady)->of[resource] =
			steady || child->apps ? claims[count++].share : 0;
}

void queues_divide(struct sched *sched)
{
	sched->root->fair_share = sched->root->steady_share = sched->total;
	QUEUE_FOREACH(queue, sched) {
		if (queue->is_leaf)
			continue;
		FOR_EACH_RESOURCE(r) {
			divide(queue, r, false);
			divide(queue, r, true);
		}
	}
}
