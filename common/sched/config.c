#include "common/sched/config.h"

#include <uthash.h>

const char *const sched_policy_names[POLICIES] = { "drf", "drf-sum", "fair", "fifo", "capacity" };
const char *const rule_names[RULE_KINDS] = {
#define X(name, text) text,
	SCHED_RULES(X)
#undef X
};

queue_config_t queue_config_unset(bytes_t path)
{
	queue_config_t queue;

	memset(&queue, 0xff, sizeof(queue));
	queue.path = path;
	queue.minimum = queue.maximum = (sched_bound_t){ 0 };
	return queue;
}

bytes_t queue_path_parent(bytes_t path)
{
	const uint8_t *dot = path.length ? memrchr(path.data, '.', path.length) : NULL;

	return bytes_of(path.data, dot ? dot - path.data : 0);
}

bytes_t queue_path_of(bytes_t name, char path[MAX_QUEUE_PATH_BYTES])
{
	bool rooted = bytes_equal(name, bytes_of_string("root")) ||
		      bytes_starts_with(name, bytes_of_string("root."));
	size_t start = rooted ? 0 : strlen("root."), length = start + name.length, depth = 1;

	if (length > MAX_QUEUE_PATH_BYTES)
		return (bytes_t){ 0 };
	bytes_copy(path, bytes_of("root.", start));
	bytes_copy(path + start, name);
	for (size_t i = 1; i < length; i++) {
		depth += path[i] == '.';
		if ((uint8_t)path[i] < ' ' || path[i] == 0x7f || depth > MAX_QUEUE_DEPTH ||
		    (path[i] == '.' && (path[i - 1] == '.' || i + 1 == length)))
			return (bytes_t){ 0 };
	}
	return bytes_of(path, length);
}

enum sched_policy sched_config_policy(const sched_config_t *config, const queue_config_t *queue,
				      bool is_leaf)
{
	uint64_t policy = setting_or(config->defaults.policy, POLICY_DRF);

	if (policy == POLICY_FIFO && !is_leaf)
		policy = POLICY_DRF;
	if (policy == POLICY_CAPACITY && is_leaf)
		policy = POLICY_FIFO;
	return setting_or(queue->policy, policy);
}

bytes_t config_draft_keep(struct config_draft *draft, bytes_t text)
{
	return bytes_copy(must(arena_alloc(draft->arena, text.length + 1)), text);
}

void config_draft_init(struct config_draft *draft, const sched_config_t *base)
{
	sched_config_t *config = &draft->config;

	draft->arena = must(arena_new());
	memset(config, 0xff, sizeof(*config));
	config->defaults = queue_config_unset((bytes_t){ 0 });
	if (base)
		*config = *base;
	config->queues = (queue_config_list_t){ 0 };
	config->rules = (placement_rule_list_t){ 0 };
	config->users = (user_limit_list_t){ 0 };
	if (!base) {
		APPEND(config->queues, queue_config_unset(bytes_of_string("root")));
		return;
	}
	FOR_EACH(queue, base->queues)
		APPEND(config->queues, *queue);
	FOR_EACH(rule, base->rules)
		APPEND(config->rules, *rule);
	FOR_EACH(user, base->users)
		APPEND(config->users, *user);
}

void config_draft_free(struct config_draft *draft)
{
	free(draft->config.queues.items);
	free(draft->config.rules.items);
	free(draft->config.users.items);
	arena_free(draft->arena);
}

static int find_queue(const sched_config_t *config, bytes_t path)
{
	/* Backwards, since what is sought is most often what was just added. */
	for (uint32_t i = config->queues.count; i-- > 0;)
		if (bytes_equal(config->queues.items[i].path, path))
			return (int)i;
	return -ENOENT;
}

static int refuse_name(bytes_t name, struct error *error)
{
	return error_set(error, -EINVAL,
			 "'%.*s' is no queue name: a path has 1 to %d parts between dots, "
			 "%d bytes at most, and no control characters",
			 BYTES_ARG(bytes_of(name.data, MIN(name.length, 200))), MAX_QUEUE_DEPTH,
			 MAX_QUEUE_PATH_BYTES);
}

int config_draft_add_queue(struct config_draft *draft, bytes_t name, struct error *error)
{
	char text[MAX_QUEUE_PATH_BYTES];
	bytes_t path = queue_path_of(name, text);

	if (!path.length)
		return refuse_name(name, error);

	int index = find_queue(&draft->config, path);

	if (index >= 0)
		return index;
	index = config_draft_add_queue(draft, queue_path_parent(path), error);
	if (index < 0)
		return index;
	if (draft->config.queues.count == MAX_QUEUES)
		return error_set(error, -E2BIG, "there can be at most %d queues", MAX_QUEUES);
	APPEND(draft->config.queues, queue_config_unset(config_draft_keep(draft, path)));
	return (int)draft->config.queues.count - 1;
}

static bool has_children(const sched_config_t *config, const queue_config_t *parent)
{
	FOR_EACH(queue, config->queues)
		if (bytes_equal(queue_path_parent(queue->path), parent->path))
			return true;
	return false;
}

int config_draft_remove_queue(struct config_draft *draft, bytes_t name, struct error *error)
{
	char text[MAX_QUEUE_PATH_BYTES];
	queue_config_list_t *queues = &draft->config.queues;
	int index = find_queue(&draft->config, queue_path_of(name, text));

	if (index < 0)
		return error_set(error, index, "no queue '%.*s' is configured", BYTES_ARG(name));
	if (!index || has_children(&draft->config, &queues->items[index]))
		return error_set(error, -ENOTEMPTY, "queue '%.*s' is the root or has children",
				 BYTES_ARG(name));
	queues->count--;
	memmove(&queues->items[index], &queues->items[index + 1],
		(queues->count - index) * sizeof(*queues->items));
	return 0;
}

static bool take_suffix(bytes_t *text, const char *suffix)
{
	size_t length = strlen(suffix);

	if (text->length < length ||
	    memcmp(text->data + text->length - length, suffix, length) != 0)
		return false;
	text->length -= length;
	return true;
}

static int add_rule(struct config_draft *draft, bytes_t text, struct error *error)
{
	placement_rule_t rule = { 0 };
	bytes_t name = text;

	rule.nested = rule.create_nested = take_suffix(&name, ":nested");
	rule.create = !take_suffix(&name, ":nocreate");
	if (bytes_starts_with(name, bytes_of_string("default="))) {
		size_t skip = strlen("default=");

		rule.queue =
			config_draft_keep(draft, bytes_of(name.data + skip, name.length - skip));
		name.length = skip - 1;
	}
	while (rule.kind < RULE_KINDS && !bytes_equal(name, bytes_of_string(rule_names[rule.kind])))
		rule.kind++;
	if (rule.kind == RULE_KINDS)
		return error_set(error, -EINVAL,
				 "'%.*s' is no rule: use specified, user, primaryGroup, "
				 "secondaryGroupExistingQueue, default[=QUEUE] or reject, "
				 "then perhaps :nocreate and :nested",
				 BYTES_ARG(text));
	APPEND(draft->config.rules, rule);
	return 0;
}

int config_draft_set_rules(struct config_draft *draft, const char *text, struct error *error)
{
	draft->config.rules.count = 0;
	if (!strcmp(text, "none"))
		return 0;
	for (;; text++) {
		size_t length = strcspn(text, ",");
		int err = add_rule(draft, bytes_of(text, length), error);

		text += length;
		if (err || !*text)
			return err;
	}
}

int config_draft_limit_user(struct config_draft *draft, bytes_t user, const char *value,
			    struct error *error)
{
	user_limit_list_t *users = &draft->config.users;
	queue_config_t parsed = queue_config_unset(user);
	int err = queue_config_set(&parsed, "max_running_apps", value, error);

	if (err)
		return err;
	for (uint32_t i = users->count; i-- > 0;)
		if (bytes_equal(users->items[i].user, user))
			users->items[i] = users->items[--users->count];
	if (users->count == MAX_USER_LIMITS)
		return error_set(error, -E2BIG, "at most %d pools can have a limit",
				 MAX_USER_LIMITS);
	if (parsed.max_running_apps != UNSET)
		APPEND(*users,
		       (user_limit_t){ config_draft_keep(draft, user), parsed.max_running_apps });
	return 0;
}

static bool is_bounded(const sched_bound_t *bound)
{
	return bound->fraction || !resources_equal(&bound->amount, &(resources_t){ 0 });
}

static void find_parents(const queue_config_list_t *queues, struct queue_place *places)
{
	struct entry {
		UT_hash_handle hh;
	} *entries = must(calloc(queues->count, sizeof(*entries))), *by_path = NULL, *parent, *twin;

	for (uint32_t i = 0; i < queues->count; i++) {
		bytes_t path = queues->items[i].path, above = queue_path_parent(path);

		places[i].parent = -1;
		if (!path.length)
			continue;
		HASH_FIND(hh, by_path, path.data, path.length, twin);
		HASH_FIND(hh, by_path, above.data, above.length, parent);
		if (parent && !twin)
			places[i].parent = (int)(parent - entries);
		HASH_ADD_KEYPTR(hh, by_path, path.data, path.length, &entries[i]);
		must(entries[i].hh.tbl);
	}
	HASH_CLEAR(hh, by_path);
	free(entries);
}

struct queue_place *sched_config_places(const sched_config_t *config)
{
	struct queue_place *places = must(calloc(config->queues.count, sizeof(*places)));

	find_parents(&config->queues, places);
	for (uint32_t i = config->queues.count; i-- > 0;) {
		const queue_config_t *queue = &config->queues.items[i];
		struct queue_place *place = &places[i];

		place->is_leaf = i && queue->parent != true && !place->children;
		place->has_leaf_with_minimum |= place->is_leaf && is_bounded(&queue->minimum);
		if (place->parent < 0)
			continue;

		struct queue_place *parent = &places[place->parent];

		parent->children++;
		parent->has_leaf_with_minimum |= place->has_leaf_with_minimum;
		parent->capacities = parent->capacities == UNSET || queue->capacity == UNSET
					     ? UNSET
					     : parent->capacities + queue->capacity;
	}
	return places;
}

static bool minimum_exceeds_maximum(const queue_config_t *queue)
{
	FOR_EACH_RESOURCE(r)
		if (queue->maximum.amount.of[r] &&
		    queue->minimum.amount.of[r] > queue->maximum.amount.of[r])
			return true;
	return queue->maximum.fraction && queue->minimum.fraction > queue->maximum.fraction;
}

/* A setting that its place gives no meaning is refused, so that none is silently ignored. */
static const char *objection_as_child(const queue_config_t *queue, enum sched_policy policy,
				      bool leaf, enum sched_policy above)
{
	bool limits_users = queue->minimum_user_limit != UNSET || queue->user_limit_factor != UNSET;

	if (above == POLICY_FAIR && policy <= POLICY_DRF_SUM)
		return "a fair parent cannot have a drf child";
	if (above == POLICY_FAIR && is_bounded(&queue->minimum) && !queue->minimum.fraction &&
	    !queue->minimum.amount.of[RESOURCE_MEMORY])
		return "a fair parent counts only memory, so a minimum must name that";
	if (limits_users && (above != POLICY_CAPACITY || !leaf))
		return "user limits are for the leaves of a capacity parent";
	if (above != POLICY_CAPACITY)
		return queue->capacity != UNSET || queue->maximum_capacity != UNSET
			       ? "a capacity needs a parent with the capacity policy"
			       : NULL;
	if (queue->capacity == UNSET)
		return "its parent has the capacity policy, so it needs a capacity";
	if (queue->weight != UNSET || is_bounded(&queue->minimum))
		return "below a capacity parent, its capacity takes the place of weight and "
		       "minimum";
	return queue->capacity > queue->maximum_capacity ? "its capacity exceeds its maximum"
							 : NULL;
}

/* Thirds may be written as 33.33. A child without a capacity is itself at fault. */
static bool capacities_add_up(uint64_t sum)
{
	return sum == UNSET ||
	       (sum + SCHED_ONE / 2000 >= SCHED_ONE && sum <= SCHED_ONE + SCHED_ONE / 2000);
}

static const char *objection(const sched_config_t *config, uint32_t index,
			     const struct queue_place *place)
{
	char text[MAX_QUEUE_PATH_BYTES];
	const queue_config_t *queue = &config->queues.items[index];
	bool leaf = place->is_leaf;
	enum sched_policy policy = sched_config_policy(config, queue, leaf);

	if (policy >= POLICIES || !queue->path.length ||
	    !bytes_equal(queue_path_of(queue->path, text), queue->path) ||
	    (index ? place->parent < 0 : queue->path.length != strlen("root")))
		return "it is malformed";
	if (policy == POLICY_FIFO && !leaf)
		return "fifo is for leaves only";
	if (policy == POLICY_CAPACITY && (leaf || !capacities_add_up(place->capacities)))
		return "the capacities of its children must add up to 100%";
	if (minimum_exceeds_maximum(queue))
		return "its minimum exceeds its maximum";
	if (queue->min_share_timeout != UNSET && !place->has_leaf_with_minimum)
		return "min_share_timeout needs a leaf with a minimum, here or below";
	if (index)
		return objection_as_child(
			queue, policy, leaf,
			sched_config_policy(config, &config->queues.items[place->parent], false));
	if (queue->weight != UNSET || is_bounded(&queue->minimum) || queue->capacity != UNSET)
		return "the root has no siblings, so it takes no weight, minimum or capacity";
	return objection_as_child(queue, policy, false, POLICY_DRF);
}

static int check_queues(const sched_config_t *config, struct config_fault *fault,
			struct error *error)
{
	struct queue_place *places = sched_config_places(config);
	int err = 0;

	for (uint32_t i = 0; !err && i < config->queues.count; i++) {
		const char *reason = objection(config, i, &places[i]);

		if (!reason)
			continue;
		fault->queue = (int)i;
		err = error_set(error, -EINVAL, "queue %.*s: %s",
				BYTES_ARG(config->queues.items[i].path), reason);
	}
	free(places);
	return err;
}

static bool always_decides(const placement_rule_t *rule)
{
	if (rule->only_user.length || rule->only_group.length ||
	    (rule->nested && !rule->create_nested))
		return false;
	return rule->kind == RULE_REJECT ||
	       (rule->create && rule->kind != RULE_SPECIFIED && rule->kind != RULE_SECONDARY_GROUP);
}

static const char *rule_objection(const sched_config_t *config, const placement_rule_t *rule)
{
	char text[MAX_QUEUE_PATH_BYTES];
	bool last = rule == &config->rules.items[config->rules.count - 1];

	if (rule->kind >= RULE_KINDS || config->rules.count > MAX_RULES)
		return "there are too many rules, or it is unknown";
	if (rule->queue.length && !queue_path_of(rule->queue, text).length)
		return "it has a malformed queue name";
	if (always_decides(rule) == last)
		return NULL;
	return last ? "the last rule must never pass"
		    : "it never passes, so no later rule is reached";
}

static const char *defaults_objection(const queue_config_t *defaults)
{
	if (defaults->parent != UNSET || defaults->weight != UNSET || defaults->capacity != UNSET ||
	    is_bounded(&defaults->minimum) || defaults->maximum_capacity != UNSET ||
	    defaults->minimum_user_limit != UNSET || defaults->user_limit_factor != UNSET ||
	    defaults->preemptable != UNSET)
		return "only policy, maximum, max_running_apps, master_share and the timeouts and "
		       "threshold of preemption can have a default";
	return NULL;
}

int sched_config_check(const sched_config_t *config, struct config_fault *fault,
		       struct error *error)
{
	const char *reason = defaults_objection(&config->defaults);

	*fault = (struct config_fault){ -1, -1 };
	if (!config->queues.count || config->queues.count > MAX_QUEUES)
		return error_set(error, -EINVAL, "there must be 1 to %d queues", MAX_QUEUES);
	if (reason)
		return error_set(error, -EINVAL, "%s", reason);
	if ((config->host_delay != UNSET && config->host_delay_offers != UNSET) ||
	    (config->rack_delay != UNSET && config->rack_delay_offers != UNSET))
		return error_set(
			error, -EINVAL,
			"a delay is given both as a fraction and in offers: set one to none");
	if (check_queues(config, fault, error))
		return -EINVAL;
	FOR_EACH(rule, config->rules) {
		reason = rule_objection(config, rule);
		if (!reason)
			continue;
		fault->rule = (int)(rule - config->rules.items);
		return error_set(error, -EINVAL, "rule %d: %s", fault->rule + 1, reason);
	}
	return 0;
}
