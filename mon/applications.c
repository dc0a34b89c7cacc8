/* The tags that say which applications use a pool, each with keys and values of its own. */
#include "mon/handler.h"

enum {
	MAX_APPLICATIONS = 4,
	MAX_APPLICATION_KEYS = 64
};

json_t *report_applications(const pool_info_t *pool)
{
	json_t *tags = json_loadb((const char *)pool->applications.data, pool->applications.length,
				  0, NULL);

	return tags ? tags : must(json_object());
}

static int check_label(struct call *call, const char *name)
{
	bytes_t label = bytes_of_string(text_argument(call, name));

	if (label_is_valid(label) && (label.length || strcmp(name, "value") == 0))
		return 0;
	return REPLY(call, -EINVAL, "'%s' must be 1 to %d bytes without control characters", name,
		     MAX_LABEL_BYTES);
}

static int find_application(struct call *call, json_t *tags, json_t **keys)
{
	*keys = json_object_get(tags, text_argument(call, "app"));
	return *keys ? 0
		     : REPLY(call, -ENOENT, "the pool has no application '%s'",
			     show(text_argument(call, "app")).text);
}

static int enable(struct call *call, json_t *tags)
{
	int err = check_label(call, "app");

	if (err || json_object_get(tags, text_argument(call, "app")))
		return err;
	if (json_object_size(tags) && !json_is_true(argument(call, "yes_i_really_mean_it")))
		return REPLY(call, -EPERM,
			     "the pool has another application; give yes_i_really_mean_it");
	if (json_object_size(tags) == MAX_APPLICATIONS)
		return REPLY(call, -EINVAL, "a pool has at most %d applications", MAX_APPLICATIONS);
	json_object_set_new(tags, text_argument(call, "app"), must(json_object()));
	return 0;
}

static int disable(struct call *call, json_t *tags)
{
	if (!json_is_true(argument(call, "yes_i_really_mean_it")))
		return REPLY(call, -EPERM,
			     "the application may need its keys; give yes_i_really_mean_it");
	json_object_del(tags, text_argument(call, "app"));
	return 0;
}

static int set_key(struct call *call, json_t *tags)
{
	json_t *keys;
	int err = find_application(call, tags, &keys);

	if (err || (err = check_label(call, "key")) || (err = check_label(call, "value")))
		return err;
	json_object_set(keys, text_argument(call, "key"), argument(call, "value"));
	if (json_object_size(keys) > MAX_APPLICATION_KEYS)
		return REPLY(call, -EINVAL, "an application has at most %d keys",
			     MAX_APPLICATION_KEYS);
	return 0;
}

static int remove_key(struct call *call, json_t *tags)
{
	json_t *keys;
	int err = find_application(call, tags, &keys);

	if (!err)
		json_object_del(keys, text_argument(call, "key"));
	return err;
}

static int change_tags(struct call *call, int (*edit)(struct call *call, json_t *tags))
{
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;
	json_t *tags = report_applications(pool);
	pool_info_t next = *pool;

	err = edit(call, tags);
	free(call->command->kept);
	call->command->kept = must(json_dumps(tags, JSON_COMPACT | JSON_SORT_KEYS));
	json_decref(tags);
	if (err)
		return err;
	next.applications = bytes_of_string(call->command->kept);
	if (!bytes_equal(next.applications, pool->applications))
		APPEND(call->draft->increment.pools, next);
	return REPLY(call, 0, "updated the applications of pool '%.*s'", BYTES_ARG(pool->name));
}

int run_application_enable(struct call *call)
{
	return change_tags(call, enable);
}

int run_application_disable(struct call *call)
{
	return change_tags(call, disable);
}

int run_application_set(struct call *call)
{
	return change_tags(call, set_key);
}

int run_application_rm(struct call *call)
{
	return change_tags(call, remove_key);
}

int run_application_get(struct call *call)
{
	const char *key = text_argument(call, "key");
	const pool_info_t *pool;
	int err = find_pool(call, &pool);

	if (err)
		return err;
	json_t *tags = report_applications(pool), *found = tags;

	if (argument(call, "app"))
		err = find_application(call, tags, &found);
	if (!err && key && !(found = json_object_get(found, key)))
		err = REPLY(call, -ENOENT, "the application has no key '%s'", show(key).text);
	if (!err)
		answer_with(call, json_incref(found));
	json_decref(tags);
	return err;
}
