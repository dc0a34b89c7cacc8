/* Reads the allocation file of YARN's Fair Scheduler. */
#include "common/sched/yarn_file.h"

static const struct yarn_name queue_names[] = {
	{ "weight", "weight" },
	{ "schedulingPolicy", "policy" },
	{ "schedulingMode", "policy" },
	{ "minResources", "minimum" },
	{ "maxResources", "maximum" },
	{ "maxRunningApps", "max_running_apps" },
	{ "maxAMShare", "master_share" },
	{ "minSharePreemptionTimeout", "min_share_timeout" },
	{ "fairSharePreemptionTimeout", "fair_share_timeout" },
	{ "fairSharePreemptionThreshold", "fair_share_threshold" },
	{ "allowPreemptionFrom", "preemptable" },
	{ 0 },
};

static const struct yarn_name top_names[] = {
	{ "defaultQueueSchedulingPolicy", "default_policy" },
	{ "defaultQueueSchedulingMode", "default_policy" },
	{ "queueMaxResourcesDefault", "default_maximum" },
	{ "queueMaxAppsDefault", "default_max_running_apps" },
	{ "queueMaxAMShareDefault", "default_master_share" },
	{ "defaultMinSharePreemptionTimeout", "default_min_share_timeout" },
	{ "defaultFairSharePreemptionTimeout", "default_fair_share_timeout" },
	{ "fairSharePreemptionTimeout", "default_fair_share_timeout" },
	{ "defaultFairSharePreemptionThreshold", "default_fair_share_threshold" },
	{ "userMaxAppsDefault", "user_max_running_apps" },
	{ 0 },
};

static int refuse_element(struct yarn_file *file, const struct xml_element *element)
{
	return xml_refuse(element, file->error, "<%s> is not supported in <%s>", element->name,
			  element->parent->name);
}

static int read_setting(struct yarn_file *file, const struct xml_element *element, int queue)
{
	const char *name = yarn_name_lookup(queue < 0 ? top_names : queue_names, element->name);
	bool is_acl = queue >= 0 &&
		      (xml_is(element, "aclSubmitApps") || xml_is(element, "aclAdministerApps"));
	int err = name || is_acl ? xml_expect_value(element, file->error)
				 : refuse_element(file, element);

	if (err)
		return err;
	return name ? yarn_set(file, element, queue, name, element->text)
		    : yarn_accept_acl(file, element, element->text);
}

/* Returns its name, or NULL with the reason. */
static const char *read_name(struct yarn_file *file, const struct xml_element *element,
			     const char *attributes)
{
	const char *name = xml_attribute(element, "name");

	if (xml_expect_branch(element, attributes, file->error))
		return NULL;
	if (name && *name)
		return name;
	xml_refuse(element, file->error, "<%s> needs a name", element->name);
	return NULL;
}

static bool is_queue(const struct xml_element *element)
{
	return xml_is(element, "queue") || xml_is(element, "pool");
}

/* `parent` is negative at the top of the file, where the root may be named or left out. */
static int read_queue(struct yarn_file *file, const struct xml_element *element, int parent)
{
	const char *name = read_name(file, element, "name type ");
	const char *type = xml_attribute(element, "type");
	int index = 0, err = 0;

	if (!name)
		return -EINVAL;
	if (parent >= 0 || strcmp(name, "root") != 0)
		index = yarn_add_queue(file, element, MAX(parent, 0), bytes_of_string(name));
	else if (is_queue(file->queues[0]))
		return xml_refuse(element, file->error, "queue root is given twice");
	if (index < 0)
		return index;
	file->queues[index] = element;
	if (type && strcmp(type, "parent") != 0)
		return xml_refuse(element, file->error, "a queue's type can only be 'parent'");
	if (type)
		file->draft->config.queues.items[index].parent = true;
	XML_FOREACH(child, element)
		if (!err)
			err = is_queue(child) ? read_queue(file, child, index)
					      : read_setting(file, child, index);
	return err;
}

static int read_user(struct yarn_file *file, const struct xml_element *element)
{
	bytes_t name = bytes_of_string(read_name(file, element, "name "));

	if (!name.length)
		return -EINVAL;
	FOR_EACH(user, file->draft->config.users)
		if (bytes_equal(user->user, name))
			return xml_refuse(element, file->error, "this user is given twice");
	XML_FOREACH(child, element) {
		if (!xml_is(child, "maxRunningApps"))
			return refuse_element(file, child);
		if (xml_expect_value(child, file->error))
			return -EINVAL;
		if (config_draft_limit_user(file->draft, name, child->text, file->error))
			return xml_refuse(child, file->error, "%s", file->error->text);
	}
	return 0;
}

static int read_rule(struct yarn_file *file, const struct xml_element *element,
		     placement_rule_t rule)
{
	if (!xml_is(element, "rule"))
		return refuse_element(file, element);

	const char *name = read_name(file, element, "name create queue ");
	const char *create = xml_attribute(element, "create");
	const char *queue = xml_attribute(element, "queue");

	if (!name || yarn_flag(file, element, create ? create : "true", &rule.create))
		return -EINVAL;
	if (queue && (strcmp(name, "default") != 0 || !*queue))
		return xml_refuse(element, file->error, "only the default rule names a queue");
	if (!strcmp(name, "nestedUserQueue")) {
		if (rule.nested || !element->first || element->first->next)
			return xml_refuse(element, file->error,
					  "nestedUserQueue holds exactly one rule of another kind");
		return read_rule(
			file, element->first,
			(placement_rule_t){ .nested = true, .create_nested = rule.create });
	}
	if (element->first)
		return refuse_element(file, element->first);
	while (rule.kind < RULE_KINDS && strcmp(name, rule_names[rule.kind]) != 0)
		rule.kind++;
	if (rule.kind == RULE_KINDS)
		return xml_refuse(element, file->error, "there is no rule '%.100s'", name);
	rule.queue = bytes_of_string(queue);
	return yarn_add_rule(file, element, rule);
}

static int read_rules(struct yarn_file *file, const struct xml_element *element)
{
	int err = xml_expect_branch(element, "", file->error);

	if (!err && (file->draft->config.rules.count || !element->first))
		return xml_refuse(element, file->error, "<%s> is empty, or given twice",
				  element->name);
	XML_FOREACH(child, element)
		if (!err)
			err = read_rule(file, child, (placement_rule_t){ 0 });
	return err;
}

int fair_file_read(struct yarn_file *file, const struct xml_element *allocations)
{
	int err = 0;

	file->draft->config.defaults.master_share = SCHED_ONE / 2;
	XML_FOREACH(child, allocations) {
		if (is_queue(child))
			err = read_queue(file, child, -1);
		else if (xml_is(child, "user"))
			err = read_user(file, child);
		else if (xml_is(child, "queuePlacementPolicy"))
			err = read_rules(file, child);
		else
			err = read_setting(file, child, -1);
		if (err)
			break;
	}
	return err;
}
