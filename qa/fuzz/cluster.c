#include "qa/fuzz/cluster.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "qa/fuzz/fuzz.h"

enum {
	MOST_TURNS = 100
};

static struct stage *stage;
static unsigned turns;

static void remember(const char *folder, const void *input)
{
	bytes_t encoded = fuzz_encode(fuzz_input_codec, input);
	char path[PATH_MAX];

	/* Forgets the cluster before. */
	for (unsigned turn = 0; !turns && turn < MOST_TURNS; turn++) {
		snprintf(path, sizeof(path), "%s/%02u", folder, turn);
		unlink(path);
	}
	snprintf(path, sizeof(path), "%s/%02u", folder, turns);

	int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	INVARIANT(write(file, encoded.data, encoded.length) == (ssize_t)encoded.length);
	close(file);
	free((void *)encoded.data);
}

struct stage *fuzz_cluster_take(const void *input, unsigned *turn)
{
	const char *folder = getenv("FUZZ_HISTORY");

	if (folder)
		remember(folder, input);
	if (!stage)
		stage = stage_new();
	*turn = turns++;
	return stage;
}

static bool is_in_service(void)
{
	const osdmap_t *map = monitor_map(stage->monitor);

	for (osd_id_t osd = 0; osd < STAGE_OSDS; osd++)
		if (stage->osd_daemons[osd].exited || !osdmap_is_up(map, osd))
			return false;
	return osdmap_pool(map, DATA_POOL) && !stage->admin->rejected;
}

void fuzz_cluster_leave(void)
{
	sim_run_for(stage->sim, MILLISECONDS(10));
	INVARIANT(!stage->mon_daemon.exited);
	if (turns < MOST_TURNS && is_in_service())
		return;
	/* Lets timers and reports meet what the inputs have left behind. */
	sim_run_for(stage->sim, MILLISECONDS(300));
	guest_order(stage->admin, json_pack("{ss}", "prefix", "status"));
	INVARIANT(!stage->mon_daemon.exited);
	stage_free(stage);
	stage = NULL;
	turns = 0;
}
