/*
 * The tool's connection to a cluster, and commands to its monitors and PGs. Unless it says
 * otherwise, a function prints why it failed and returns an exit status.
 */
#pragma once

#include "client/cli/command.h"

#include <jansson.h>

int session_configure(struct invocation *call);
int session_connect(struct invocation *call);
int session_open_pool(struct invocation *call, const char *name);
void session_close(struct invocation *call);

/* The cause of an operation's error, in a user's words. It may point into `room`. */
const char *session_explain(int code, struct error *room);

/*
 * Sends a command, which it releases, to the monitors or else to the primary of `pg`. Returns 0 or
 * a negative errno, and prints nothing. `message` is the cause, or a remark on success.
 */
int session_ask(struct invocation *call, const char *pg, json_t *command, json_t **reply,
		struct error *message);
/* A command on the OSDs that the words name. NULL for misuse, which it reports. */
json_t *command_on_osds(const char *prefix, char **words);
/* For a command that changes something. */
int session_order(struct invocation *call, const char *pg, json_t *command);
/* For a command that reports: prints the reply, as JSON if that was asked for. */
int session_report(struct invocation *call, const char *pg, json_t *command);
