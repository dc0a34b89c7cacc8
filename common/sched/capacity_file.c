/*
 * Reads the properties of YARN's Capacity Scheduler. They come in any order, so the tree of queues
 * is built first, each setting is then looked up, and whatever nothing has looked up is refused.
 */
#include <stdio.h>
#include <uthash.h>

#include "common/sched/yarn_file.h"

#define PREFIX "yarn.scheduler.capacity."

static const struct yarn_name queue_names[] = {
	{ "capacity", "capacity" },
	{ "maximum-capacity", "maximum_capacity" },
	{ "minimum-user-limit-percent", "minimum_user_limit" },
	{ "user-limit-factor", "user_limit_factor" },
	{ "maximum-am-resource-percent", "master_share" },
	{ "ordering-policy", "policy" },
	{ 0 },
};

static const struct yarn_name top_names[] = {
	{ PREFIX "maximum-am-resource-percent", "default_master_share" },
	{ PREFIX "max-parallel-apps", "default_max_running_apps" },
	{ PREFIX "user.max-parallel-apps", "user_max_running_apps" },
	{ PREFIX "node-locality-delay", "host_delay_offers" },
	{ PREFIX "rack-locality-additional-delay", "rack_delay_offers" },
	{ "yarn.resourcemanager.scheduler.monitor.enable", "capacity_preemption" },
	{ 0 },
};

static const char *const acl_names[] = { "acl_submit_applications", "acl_administer_queue",
					 "acl_application_max_priority" };

struct property {
	const struct xml_element *at;
	const char *name, *value;
	bool taken;
	UT_hash_handle hh;
};

struct reader {
	struct yarn_file *file;
	struct property *properties;
};

static int read_property(struct reader *reader, const struct xml_element *element)
{
	struct error *error = reader->file->error;
	struct property *property =
		must(arena_alloc(reader->file->draft->arena, sizeof(*property)));
	struct property *earlier;

	if (!xml_is(element, "property"))
		return xml_refuse(element, error, "<%s> is no <property>", element->name);
	if (xml_expect_branch(element, "", error))
		return -EINVAL;
	XML_FOREACH(child, element) {
		if (xml_expect_value(child, error))
			return -EINVAL;
		if (xml_is(child, "name"))
			property->name = child->text;
		else if (xml_is(child, "value"))
			property->value = child->text;
		else if (!xml_is(child, "description") && !xml_is(child, "final"))
			return xml_refuse(child, error, "a property has no <%s>", child->name);
	}
	if (!property->name || !property->value)
		return xml_refuse(element, error, "a property needs a <name> and a <value>");
	HASH_FIND_STR(reader->properties, property->name, earlier);
	if (earlier)
		return xml_refuse(element, error, "%s is given twice", property->name);
	property->at = element;
	HASH_ADD_KEYPTR(hh, reader->properties, property->name, strlen(property->name), property);
	must(property->hh.tbl);
	return 0;
}

/* Of a queue, or by its whole name if `queue` is negative. */
static const struct property *take(struct reader *reader, int queue, const char *name)
{
	char whole[MAX_QUEUE_PATH_BYTES + 100];
	struct property *property;

	if (queue >= 0) {
		snprintf(whole, sizeof(whole), PREFIX "%.*s.%s",
			 BYTES_ARG(reader->file->draft->config.queues.items[queue].path), name);
		name = whole;
	}
	HASH_FIND_STR(reader->properties, name, property);
	if (property)
		property->taken = true;
	return property;
}

/* The next item of a list, without the space around it. Leaves `list` NULL after the last. */
static bytes_t next_item(const char **list, char separator)
{
	const char *start = *list + strspn(*list, " \t\r\n"), *end = strchrnul(start, separator);

	*list = *end ? end + 1 : NULL;
	while (end > start && (uint8_t)end[-1] <= ' ')
		end--;
	return bytes_of(start, end - start);
}

static int read_settings(struct reader *reader, int queue, const struct yarn_name *names)
{
	for (; names->theirs; names++) {
		const struct property *property = take(reader, queue, names->theirs);

		/* The root's share is the whole, and files often say so. */
		if (!property ||
		    (!queue && strstr(names->ours, "capacity") && !strcmp(property->value, "100")))
			continue;
		if (yarn_set(reader->file, property->at, queue, names->ours, property->value))
			return -EINVAL;
	}
	return 0;
}

/* YARN has two limits on applications where Tenure has one, so the smaller holds. */
static int limit_apps(struct reader *reader, int queue, const struct property *property)
{
	uint64_t *limit = &reader->file->draft->config.queues.items[queue].max_running_apps;
	uint64_t earlier = *limit;

	if (property &&
	    yarn_set(reader->file, property->at, queue, "max_running_apps", property->value))
		return -EINVAL;
	*limit = MIN(*limit, earlier);
	return 0;
}

static int read_app_limits(struct reader *reader, int queue)
{
	const struct property *most = take(reader, queue, "maximum-applications");
	const struct property *parallel = take(reader, queue, "max-parallel-apps");

	if (queue && most && !parallel)
		parallel = take(reader, -1, PREFIX "max-parallel-apps");
	return limit_apps(reader, queue, most) ? -EINVAL : limit_apps(reader, queue, parallel);
}

/* For what Tenure always does: the file may say so, and nothing else. */
static int expect(struct reader *reader, int queue, const char *name, const char *only)
{
	const struct property *property = take(reader, queue, name);

	if (!property || !strcmp(property->value, only))
		return 0;
	return xml_refuse(property->at, reader->file->error, "%s can only be %s", property->name,
			  only);
}

static int read_queue(struct reader *reader, int queue)
{
	struct yarn_file *file = reader->file;
	const struct property *children = take(reader, queue, "queues");
	const struct property *shielded = take(reader, queue, "disable_preemption");
	bool is_shielded = false;

	if (read_settings(reader, queue, queue_names) || read_app_limits(reader, queue) ||
	    expect(reader, queue, "state", "RUNNING") ||
	    (shielded && yarn_flag(file, shielded->at, shielded->value, &is_shielded)))
		return -EINVAL;
	if (shielded)
		file->draft->config.queues.items[queue].preemptable = !is_shielded;
	for (size_t i = 0; i < ARRAY_SIZE(acl_names); i++) {
		const struct property *acl = take(reader, queue, acl_names[i]);

		if (acl && yarn_accept_acl(file, acl->at, acl->value))
			return -EINVAL;
	}
	for (const char *list = children ? children->value : NULL; list;) {
		int child = yarn_add_queue(file, children->at, queue, next_item(&list, ','));

		if (child < 0)
			return child;
		file->queues[queue] = children->at;
	}
	return 0;
}

/* Such as u:alice:prod, g:backfill:dev or u:%user:%user. */
static int read_mapping(struct reader *reader, const struct xml_element *at, bytes_t text)
{
	const char *rest = (const char *)config_draft_keep(reader->file->draft, text).data;
	bytes_t parts[3] = { 0 };
	placement_rule_t rule = { .kind = RULE_DEFAULT };

	for (size_t i = 0; i < ARRAY_SIZE(parts) && rest; i++)
		parts[i] = next_item(&rest, ':');
	if (bytes_equal(parts[0], bytes_of_string("g")))
		rule.only_group = parts[1];
	else if (!bytes_equal(parts[1], bytes_of_string("%user")))
		rule.only_user = parts[1];
	if (bytes_equal(parts[2], bytes_of_string("%user")))
		rule.kind = RULE_USER;
	else if (bytes_equal(parts[2], bytes_of_string("%primary_group")))
		rule.kind = RULE_PRIMARY_GROUP;
	else
		rule.queue = parts[2];
	if (rest || !parts[1].length || !parts[2].length || parts[0].length != 1 ||
	    !strchr("ug", parts[0].data[0]) ||
	    (rule.queue.length && memchr(rule.queue.data, '%', rule.queue.length)))
		return xml_refuse(at, reader->file->error,
				  "the mapping '%.*s' is not u:POOL:QUEUE or g:KIND:QUEUE",
				  BYTES_ARG(text));
	return yarn_add_rule(reader->file, at, rule);
}

static int read_rules(struct reader *reader, const struct xml_element *root)
{
	struct yarn_file *file = reader->file;
	const struct property *mappings = take(reader, -1, PREFIX "queue-mappings");
	const struct property *override = take(reader, -1, PREFIX "queue-mappings-override.enable");
	placement_rule_t specified = { .kind = RULE_SPECIFIED, .strict = true };
	bool overrides = false;

	if ((override && yarn_flag(file, override->at, override->value, &overrides)) ||
	    (!overrides && yarn_add_rule(file, root, specified)))
		return -EINVAL;
	for (const char *list = mappings && *mappings->value ? mappings->value : NULL; list;)
		if (read_mapping(reader, mappings->at, next_item(&list, ',')))
			return -EINVAL;
	if ((overrides && yarn_add_rule(file, root, specified)) ||
	    yarn_add_rule(file, root, (placement_rule_t){ .kind = RULE_DEFAULT }))
		return -EINVAL;
	return yarn_add_rule(file, root, (placement_rule_t){ .kind = RULE_REJECT });
}

static int read_all(struct reader *reader, const struct xml_element *root)
{
	struct yarn_file *file = reader->file;

	XML_FOREACH(child, root)
		if (read_property(reader, child))
			return -EINVAL;
	if (limit_apps(reader, 0, take(reader, -1, PREFIX "maximum-applications")))
		return -EINVAL;
	for (uint32_t queue = 0; queue < file->draft->config.queues.count; queue++)
		if (read_queue(reader, (int)queue))
			return -EINVAL;
	if (read_settings(reader, -1, top_names) || read_rules(reader, root) ||
	    expect(reader, -1, PREFIX "resource-calculator",
		   "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"))
		return -EINVAL;
	for (const struct property *left = reader->properties; left; left = left->hh.next)
		if (!left->taken)
			return xml_refuse(left->at, file->error,
					  "%.300s is not supported, or its queue is not declared",
					  left->name);
	return 0;
}

int capacity_file_read(struct yarn_file *file, const struct xml_element *configuration)
{
	sched_config_t *config = &file->draft->config;
	struct reader reader = { .file = file };

	config->defaults.policy = POLICY_CAPACITY;
	config->defaults.master_share = SCHED_ONE / 10;
	config->host_delay_offers = 40;

	int err = read_all(&reader, configuration);

	HASH_CLEAR(hh, reader.properties);
	return err;
}
