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

static inline int answer_with(struct call *call, json_t *output)
{
	call->command->output = must(output);
	return 0;
}

/* The one that the argument `pool` names. */
int find_pool(struct call *call, const pool_info_t **pool);

/* blocklist.c */
int run_blocklist(struct call *call);
int run_blacklist(struct call *call);
int run_blocklist_clear(struct call *call);
json_t *report_blocklist(const struct cluster_view *view);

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
