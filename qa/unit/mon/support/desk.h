/* A leader's pure cores, wired together by hand. Whatever is drafted is committed at once. */
#pragma once

#include "mon/command.h"

struct desk {
	struct options options;
	struct state state;
	struct detector detector;
	struct pg_table pgs;
	struct chronicle chronicle;
	struct raft raft;
	struct draft draft; /* always open */
	struct command command;
	const char *caller; /* of commands */
	uint64_t now_ns, nonces;
};

/* One OSD for each letter, which is its host. They are up, and have sessions. */
struct desk *desk_new(const char *hosts);
void desk_free(struct desk *desk);

/* Returns whether the draft made a new epoch. */
bool desk_commit(struct desk *desk);
const osd_info_t *desk_osd(const struct desk *desk, osd_id_t osd);
incarnation_t desk_who(const struct desk *desk, osd_id_t osd);
osd_boot_t desk_boot_of(struct desk *desk, const char *host, bool rejoining);
/* Boots a new process, over as many epochs as that takes. */
void desk_boot(struct desk *desk, osd_id_t osd, const char *host);
struct osd_set desk_acting(const struct desk *desk, pg_id_t pg);
/* Such as "0 2". It holds until the next call. */
const char *desk_down(const struct desk *desk);

struct cluster_view desk_view(struct desk *desk, struct resource_manager *manager);
/* Runs JSON written with single quotes, and commits. The rest of the answer is in `command`. */
int desk_run(struct desk *desk, const char *json);
/* Whether a detail of that health check holds the text. */
bool desk_health_says(struct desk *desk, const char *check, const char *text);
