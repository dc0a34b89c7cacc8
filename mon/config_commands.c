/* The options that are set for the cluster. */
#include "mon/handler.h"

enum {
	MAX_VALUE_BYTES = 64
};

json_t *report_settings(const struct cluster_view *view)
{
	return json_pack(
		"{so}", "settings",
		codec_to_json(&cluster_setting_list_codec, &view->state->map->cluster.settings));
}

static int read_setting(struct call *call, const struct option_row **option,
			cluster_setting_t *setting)
{
	const char *who = argument(call, "who") ? text_argument(call, "who") : "global";
	struct error error;

	*option = option_find(text_argument(call, "name"), &error);
	if (!*option)
		return REPLY(call, -ENOENT, "%s", show(error.text).text);
	if ((*option)->effect == EFFECT_FILE)
		return REPLY(call, -EPERM,
			     "each process takes %s from its own file: edit tenure.conf on the "
			     "hosts concerned, and restart it",
			     (*option)->name);
	if (!settings_may_name(who))
		return REPLY(call, -EINVAL,
			     "'%s' is not global, mon, osd, or a daemon such as osd.3",
			     show(who).text);
	*setting = (cluster_setting_t){ bytes_of_string(who), bytes_of_string((*option)->name),
					bytes_of_string(text_argument(call, "value")) };
	return 0;
}

/* Without a value, the setting is removed. */
static int change(struct call *call, const struct option_row *option,
		  const cluster_setting_t *setting)
{
	cluster_setting_list_t before = call->map->cluster.settings;
	cluster_setting_list_t after = { must(calloc(before.count + 1, sizeof(*setting))), 0 };

	call->command->kept = after.items;
	FOR_EACH(other, before)
		if (!bytes_equal(other->who, setting->who) ||
		    !bytes_equal(other->name, setting->name))
			after.items[after.count++] = *other;
	if (setting->value.length)
		after.items[after.count++] = *setting;
	else if (after.count == before.count)
		return REPLY(call, 0, "%s was not set for %.*s", option->name,
			     BYTES_ARG(setting->who));
	if (after.count > MAX_CLUSTER_SETTINGS)
		return REPLY(call, -E2BIG, "a cluster has at most %d settings",
			     MAX_CLUSTER_SETTINGS);
	call->draft->increment.cluster.settings = after;
	return REPLY(call, 0, "%s is %s for %.*s%s", option->name,
		     setting->value.length ? "set" : "no longer set", BYTES_ARG(setting->who),
		     option->effect == EFFECT_LIVE
			     ? ", with effect at once"
			     : "; a restart is needed, and each daemon takes it up at its next");
}

int run_config_set(struct call *call)
{
	const struct option_row *option;
	cluster_setting_t setting = { 0 };
	struct options trial;
	struct error error;
	int err = read_setting(call, &option, &setting);

	if (err)
		return err;
	options_init(&trial);
	if (setting.value.length > MAX_VALUE_BYTES)
		return REPLY(call, -EINVAL, "a value has at most %d bytes", MAX_VALUE_BYTES);
	if (options_set(&trial, option->name, text_argument(call, "value"), &error))
		return REPLY(call, -EINVAL, "%s", show(error.text).text);
	return change(call, option, &setting);
}

int run_config_rm(struct call *call)
{
	const struct option_row *option;
	cluster_setting_t setting = { 0 };
	int err = read_setting(call, &option, &setting);

	return err ? err : change(call, option, &setting);
}
