/* The `config` commands, on the options that are set for the cluster. */
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/extensions.h"
#include "common/base/keyring.h"

int config_ls(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "config ls"));
}

int config_set(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss ss*}", "prefix", "config set", "name",
				       call->operands[0], "value", call->operands[1], "who",
				       call->operands[2]));
}

int config_rm(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss*}", "prefix", "config rm", "name",
				       call->operands[0], "who", call->operands[1]));
}

static void print_option(const struct invocation *call, const struct options *options,
			 const struct option_row *option, bool from_cluster)
{
	static const char *const effects[] = {
		[EFFECT_LIVE] = "live", [EFFECT_RESTART] = "restart", [EFFECT_FILE] = "file"
	};
	const char *source = options->given[option - option_table] ? "file" : "default";
	option_text_t value;

	options_get(options, option->name, value, sizeof(value));
	if (!call->flags[FLAG_JSON]) {
		print_name(value);
		putchar('\n');
		return;
	}
	json_t *report = must(json_pack(
		"{ss so ss ss}", "name", option->name, "value", name_to_json(value), "source",
		from_cluster ? "cluster" : source, "effect", effects[option->effect]));

	print_json(report);
	json_decref(report);
}

/* What the cluster does not set comes from this host's file, which others' may differ from. */
int config_get(struct invocation *call)
{
	const char *who = call->operands[1] ? call->operands[1] : "global";
	struct options own, options;
	struct error error;
	const struct option_row *option = option_find(call->operands[0], &error);
	osdmap_t *map;

	if (!option)
		return fail("%s", error.text);
	if (option == &option_table[OPTION_INDEX_key])
		return fail("a key is never shown; `auth get` copies one to a file");
	if (!settings_may_name(who))
		return fail_usage("'%s' is not global, mon, osd, or a daemon such as osd.3", who);
	options_init(&own);
	/* No section is closer to this name than the one that was asked about. */
	char entity[ENTITY_NAME_SIZE];

	snprintf(entity, sizeof(entity), strchr(who, '.') ? "%s" : "%s.ID", who);
	if (options_read_file(&own, conf_path(call), entity, &error))
		return fail("%s", error.text);
	if (tenure_map_copy(call->cluster, &map))
		out_of_memory();
	options = own;
	settings_apply(&options, &own, map->cluster.settings, entity, option->effect);
	print_option(call, &options, option,
		     settings_find(map->cluster.settings, entity, option->name));
	free(map);
	return 0;
}
