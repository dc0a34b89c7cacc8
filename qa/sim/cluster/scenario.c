#include "qa/sim/cluster/scenario.h"
int scenario_load(const char *path UNUSED, struct scenario **scenario UNUSED,
		  struct error *error UNUSED)
{
	return -1;
}
void scenario_run(const struct scenario *scenario UNUSED, struct sim *sim UNUSED)
{
}
void scenario_free(struct scenario *scenario UNUSED)
{
}
