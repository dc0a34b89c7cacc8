/* The placement rules. Each places an application, rejects it, or passes it to the next. */
#include "common/sched/internal.h"

/* A name in the making. One that outgrows it is too long for a path too. */
struct name {
	char text[MAX_QUEUE_PATH_BYTES + 8];
	size_t length;
};

static void append(struct name *name, bytes_t text)
{
	text.length = MIN(text.length, sizeof(name->text) - name->length);
	name->length += bytes_copy(name->text + name->length, text).length;
}

/* A user or a group is one part of a path, whatever its name. */
static void append_part(struct name *name, bytes_t part)
{
	append(name, bytes_of_string(name->length ? "." : "root."));
	for (const uint8_t *at = part.data; at != part.data + part.length; at++)
		append(name, *at == '.' ? bytes_of_string("_dot_") : bytes_of(at, 1));
}

/* Leaves the name empty if the rule passes. */
static void name_queue(const placement_rule_t *rule, const sched_names_t *names, enum risk risk,
		       struct name *name)
{
	bytes_t fallback = bytes_of_string("default");

	if ((rule->only_user.length && !bytes_equal(rule->only_user, names->user)) ||
	    (rule->only_group.length && !bytes_equal(rule->only_group, names->group)))
		return;
	if (rule->kind == RULE_SPECIFIED && !bytes_equal(names->queue, fallback))
		append(name, names->queue);
	else if (rule->kind == RULE_USER)
		append_part(name, names->user);
	else if (rule->kind == RULE_PRIMARY_GROUP)
		append_part(name, names->group);
	else if (rule->kind == RULE_SECONDARY_GROUP)
		append_part(name, bytes_of_string(risk_names[risk]));
	else if (rule->kind == RULE_DEFAULT)
		append(name, rule->queue.length ? rule->queue : fallback);
}

/* The Capacity Scheduler knows a leaf by its last part too, if no other has the same. */
static struct sched_queue *find(const struct sched *sched, bytes_t path)
{
	struct sched_queue *found = queue_find(sched, path);
	size_t root = strlen("root");
	bytes_t tail = bytes_of(path.data + root, path.length - root);

	if (found || sched->root->config.policy != POLICY_CAPACITY)
		return found;
	QUEUE_FOREACH(queue, sched) {
		bytes_t whole = queue->config.path;
		size_t skip = queue_path_parent(whole).length;

		if (!queue->is_leaf ||
		    !bytes_equal(bytes_of(whole.data + skip, whole.length - skip), tail))
			continue;
		if (found)
			return NULL;
		found = queue;
	}
	return found;
}

static struct sched_queue *create(struct sched *sched, bytes_t path, bool is_leaf)
{
	struct sched_queue *queue = queue_find(sched, path);

	if (queue)
		return queue;

	struct sched_queue *parent = create(sched, queue_path_parent(path), false);
	queue_config_t config = queue_config_unset(path);

	if (!parent || parent->is_leaf || parent->config.policy == POLICY_CAPACITY ||
	    HASH_COUNT(sched->queues) == MAX_QUEUES)
		return NULL;
	queue = queue_add(sched, parent, &config, is_leaf);
	queue->is_dynamic = true;
	return queue;
}

/* Returns NULL without a rejection to pass. */
static struct sched_queue *apply(struct sched *sched, const placement_rule_t *rule,
				 const sched_names_t *names, enum risk risk, const char **rejection)
{
	char text[MAX_QUEUE_PATH_BYTES];
	struct name name;
	bool may_create = rule->create && rule->kind != RULE_SECONDARY_GROUP;

	name.length = 0;
	name_queue(rule, names, risk, &name);
	if (rule->kind == RULE_REJECT)
		*rejection = "the placement rules reject it";
	if (!name.length)
		return NULL;

	bytes_t path = queue_path_of(bytes_of(name.text, name.length), text);
	struct sched_queue *queue = path.length ? find(sched, path) : NULL;

	if (rule->nested && path.length) {
		if (queue ? queue->is_leaf : !may_create)
			return NULL;
		append_part(&name, names->user);
		path = queue_path_of(bytes_of(name.text, name.length), text);
		queue = queue_find(sched, path);
		may_create = rule->create_nested;
	}
	if (!queue && may_create && path.length)
		queue = create(sched, path, true);
	if (!path.length)
		*rejection = "the name of its queue is malformed";
	else if (queue && !queue->is_leaf)
		*rejection = "its queue is a parent, and only leaves run work";
	else if (!queue && (may_create || rule->strict))
		*rejection = "its queue does not exist and cannot be created";
	return *rejection ? NULL : queue;
}

struct sched_queue *rules_place(struct sched *sched, const sched_names_t *names, enum risk risk,
				const char **rejection)
{
	placement_rule_t usual[] = { { .kind = RULE_SPECIFIED, .create = true },
				     { .kind = RULE_USER, .create = true } };
	placement_rule_list_t rules = sched->config->rules;

	if (!rules.count)
		rules = (placement_rule_list_t){ usual, ARRAY_SIZE(usual) };
	*rejection = NULL;
	FOR_EACH(rule, rules) {
		struct sched_queue *leaf = apply(sched, rule, names, risk, rejection);

		if (leaf || *rejection)
			return leaf;
	}
	*rejection = "no placement rule finds it a queue";
	return NULL;
}
