#include "common/sched/yarn_file.h"

#include <stdio.h>
#include <strings.h>

const char *yarn_name_lookup(const struct yarn_name *table, const char *theirs)
{
	while (table->theirs && strcmp(table->theirs, theirs) != 0)
		table++;
	return table->ours;
}

int yarn_add_queue(struct yarn_file *file, const struct xml_element *at, int parent, bytes_t name)
{
	char path[MAX_QUEUE_PATH_BYTES + 2];
	queue_config_list_t *queues = &file->draft->config.queues;
	int count = (int)queues->count;

	if (name.length && memchr(name.data, '.', name.length))
		return xml_refuse(at, file->error, "the queue name '%.*s' has a dot",
				  BYTES_ARG(name));
	snprintf(path, sizeof(path), "%.*s.%.*s", BYTES_ARG(queues->items[parent].path),
		 BYTES_ARG(name));

	int index = config_draft_add_queue(file->draft, bytes_of_string(path), file->error);

	if (index < 0)
		return xml_refuse(at, file->error, "%s", file->error->text);
	if (index < count)
		return xml_refuse(at, file->error, "queue %s is given twice", path);
	file->queues[index] = at;
	return index;
}

int yarn_add_rule(struct yarn_file *file, const struct xml_element *at, placement_rule_t rule)
{
	struct config_draft *draft = file->draft;

	if (draft->config.rules.count == MAX_RULES)
		return xml_refuse(at, file->error, "there can be at most %d rules", MAX_RULES);
	rule.queue = config_draft_keep(draft, rule.queue);
	rule.only_user = config_draft_keep(draft, rule.only_user);
	rule.only_group = config_draft_keep(draft, rule.only_group);
	file->rules[draft->config.rules.count] = at;
	APPEND(draft->config.rules, rule);
	return 0;
}

int yarn_set(struct yarn_file *file, const struct xml_element *at, int queue, const char *name,
	     const char *value)
{
	sched_config_t *config = &file->draft->config;
	bool is_off = !strcmp(value, "-1") || !strcmp(value, "-1.0") || !strcmp(value, "-1.0f");

	/* YARN switches these off with -1. */
	if (is_off && !strcmp(name, "user_limit_factor"))
		value = "1000000";
	else if (is_off && strstr(name, "master_share"))
		value = "1";
	else if (is_off && strstr(name, "delay"))
		value = strstr(name, "rack") ? "none" : "0";
	else if (is_off && !strcmp(name, "maximum_capacity"))
		value = "none";
	if (queue < 0 ? sched_config_set(config, name, value, file->error)
		      : queue_config_set(&config->queues.items[queue], name, value, file->error))
		return xml_refuse(at, file->error, "%s", file->error->text);
	return 0;
}

int yarn_flag(struct yarn_file *file, const struct xml_element *at, const char *text, bool *flag)
{
	*flag = !strcasecmp(text, "true");
	if (!*flag && strcasecmp(text, "false") != 0)
		return xml_refuse(at, file->error, "'%.100s' is neither true nor false", text);
	return 0;
}

int yarn_accept_acl(struct yarn_file *file, const struct xml_element *at, const char *value)
{
	if (strcmp(value, "*") != 0)
		return xml_refuse(at, file->error,
				  "queues have no access lists, so only * applies");
	return 0;
}

static int read_document(struct yarn_file *file, const struct xml_element *root)
{
	struct config_fault fault;
	int err = xml_expect_branch(root, "", file->error);

	file->queues[0] = root;
	if (err)
		return err;
	if (xml_is(root, "allocations"))
		err = fair_file_read(file, root);
	else if (xml_is(root, "configuration"))
		err = capacity_file_read(file, root);
	else
		err = xml_refuse(
			root, file->error,
			"<%s> is neither the <allocations> of a fair-scheduler.xml nor the "
			"<configuration> of a capacity-scheduler.xml",
			root->name);
	if (err || !sched_config_check(&file->draft->config, &fault, file->error))
		return err;
	return xml_refuse(fault.rule >= 0 ? file->rules[fault.rule]
					  : file->queues[MAX(fault.queue, 0)],
			  file->error, "%s", file->error->text);
}

int config_draft_load(struct config_draft *draft, bytes_t xml, struct error *error)
{
	struct yarn_file file = { .draft = draft, .error = error };
	const struct xml_element *root;
	int err = xml_parse(xml, draft->arena, &root, error);

	return err ? err : read_document(&file, root);
}
