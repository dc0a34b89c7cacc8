/* What the handlers of commands share. Their table is in command.c. */
#pragma once

#include "common/base/log.h"
#include "mon/command.h"

/* A command on its way through a handler, whose arguments have the types that the table gives. */
struct call {
	struct command *command;
	const struct cluster_view *view;
	const osdmap_t *map;
	struct draft *draft;
};

#define REPLY(call, result, ...) error_set(&(call)->command->status, result, __VA_ARGS__)

/* A user's text, fit to go into a message. */
struct shown {
	char text[2 * MAX_LABEL_BYTES];
};

static inline struct shown show(const char *text)
{
	struct shown shown;

	escape_text(shown.text, sizeof(shown.text), text, strlen(text));
	return shown;
}

static inline json_t *argument(const struct call *call, const char *name)
{
	return json_object_get(call->command->arguments, name);
}

static inline const char *text_argument(const struct call *call, const char *name)
{
	return json_string_value(argument(call, name));
}

static inline json_int_t integer_argument(const struct call *call, const char *name,
					  json_int_t otherwise)
{
	return argument(call, name) ? json_integer_value(argument(call, name)) : otherwise;
}

/* Ends a refusal that says what would be lost. */
#define GIVE_CONFIRMATION "; give yes_i_really_mean_it"

static inline bool is_confirmed(const struct call *call)
{
	return json_is_true(argument(call, "yes_i_really_mean_it"));
}

/* -1 unless it is a few digits. */
static inline json_int_t parse_count(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	return digits && digits < 10 && !text[digits] ? strtol(text, NULL, 10) : -1;
}

static inline int answer_with(struct call *call, json_t *output)
{
	call->command->output = must(output);
	return 0;
}

/* pool_commands.c. The pool is the one that the argument `pool` names. */
int find_pool(struct call *call, const pool_info_t **pool);
int run_pool_create(struct call *call);
int run_df(struct call *call);
int run_pool_ls(struct call *call);
int run_pool_get(struct call *call);
int run_pool_set(struct call *call);
int run_pool_rm(struct call *call);

/* quotas.c */
int run_quota_set(struct call *call);
int run_quota_get(struct call *call);

/* osd_commands.c */
int find_osd(struct call *call, const json_t *id, const osd_info_t **info);
/* Those in the argument `ids`. The list lasts as long as the command. */
int find_osds(struct call *call, osd_id_list_t *osds);
struct shown name_osd_list(osd_id_list_t osds);
int run_osd_down(struct call *call);
int run_osd_out(struct call *call);
int run_osd_in(struct call *call);
int run_osd_reweight(struct call *call);
int run_osd_set(struct call *call);
int run_osd_unset(struct call *call);
int run_osd_version(struct call *call);
int run_osd_status(struct call *call);

/* key_commands.c. The first two are for any handler that changes things. */
int keys_create(struct call *call, const char *entity, const char *mon_caps, const char *osd_caps,
		secret_t *secret);
int keys_remove(struct call *call, const char *entity);
int run_auth_add(struct call *call);
int run_auth_get_or_create(struct call *call);
int run_auth_get_or_create_key(struct call *call);
int run_auth_get(struct call *call);
int run_auth_get_key(struct call *call);
int run_auth_ls(struct call *call);
int run_auth_caps(struct call *call);
int run_auth_rotate(struct call *call);
int run_auth_rm(struct call *call);

/* activity_report.c and why.c */
int run_slow_requests(struct call *call);
int run_log(struct call *call);
int run_why(struct call *call);
/* Parses the argument `pg`. */
int find_pg_id(struct call *call, pg_id_t *pg);

/* maintenance.c */
int run_ok_to_stop(struct call *call);
int run_safe_to_destroy(struct call *call);
int run_osd_lost(struct call *call);
int run_osd_rm(struct call *call);
int run_osd_replace(struct call *call);

/* move_commands.c */
int run_osd_drain(struct call *call);
int run_balance(struct call *call);
int run_osd_clear_exceptions(struct call *call);
json_t *report_moves(const struct cluster_view *view);

/* blocklist.c */
int run_blocklist(struct call *call);
int run_blacklist(struct call *call);
int run_blocklist_clear(struct call *call);
json_t *report_blocklist(const struct cluster_view *view);

/* mon_commands.c */
json_t *report_monitors(const struct cluster_view *view);
int run_mon_rm(struct call *call);
int run_mon_backup(struct call *call);
int run_mon_resume(struct call *call);

/* join_commands.c */
int run_host_token(struct call *call);
int run_host_join(struct call *call);

/* config_commands.c */
json_t *report_settings(const struct cluster_view *view);
int run_config_set(struct call *call);
int run_config_rm(struct call *call);

/* applications.c */
int run_application_enable(struct call *call);
int run_application_disable(struct call *call);
int run_application_get(struct call *call);
int run_application_set(struct call *call);
int run_application_rm(struct call *call);

/* snapshots.c */
int run_snapshot_create(struct call *call);
int run_snapshot_rm(struct call *call);
int run_snapshot_ls(struct call *call);
int run_self_managed_create(struct call *call);
int run_self_managed_rm(struct call *call);
