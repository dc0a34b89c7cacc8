#include "qa/unit/msg/support/pair.h"

#include <stdio.h>

#include "common/base/log.h"

struct sim *sim;
struct node client, server;
unsigned warnings;
char last_warning[1024];

static void note_warning(UNUSED enum log_level level, const char *line)
{
	warnings++;
	snprintf(last_warning, sizeof(last_warning), "%s", line);
}

void pair_start(int round)
{
	log_threshold = LOG_LEVEL_WARN;
	log_sink = note_warning;
	warnings = 0;
	sim = sim_new(round);
	node_spawn(&client, sim_add_machine(sim), CLIENT_IS_SECURE(round));
	node_spawn(&server, sim_add_machine(sim), SERVER_IS_SECURE(round));
}

void pair_connect(int round)
{
	pair_start(round);
	node_connect(&client, &server);
	RUN_UNTIL(sim, client.opened && server.accepted, SECONDS(1));
}

void pair_stop(void)
{
	node_kill(&client);
	node_kill(&server);
	sim_free(sim);
}
