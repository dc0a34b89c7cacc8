/* How the PGs stand just now, seen from inside the OSDs. */
#pragma once

#include "qa/sim/cluster/cluster.h"

struct pg;

/* NULL unless the OSD runs and has a copy. */
/* The checkers think in the PGs that the pool may come to have, so a copy can stand for several. */
bool survey_includes(const struct pg *pg, uint32_t seed);
struct pg *survey_pg(const struct node *osd, uint32_t seed);
/* Whether it has a copy that backfill has yet to make whole. */
bool survey_is_incomplete(const struct node *osd, uint32_t seed);
/* The PG_STATE bits of all the PGs that the OSD leads, together. */
uint32_t survey_states(const struct node *osd);
/* The most entries, and kept answers, in any copy on the OSD. */
uint64_t survey_longest_log(const struct node *osd);
uint64_t survey_most_dups(const struct node *osd);

/* Each of these is as of the newest map. If it is false, it says why, unless `why` is NULL. */
bool survey_is_clean(struct cluster *cluster, struct error *why);
/* Clean, with every OSD up, nothing laggy or waiting, no stray, and no request or task left. */
bool survey_is_at_rest(struct cluster *cluster, struct error *why);
/* Every OSD is up, and each PG is clean, down or incomplete, or has unfound objects. */
bool survey_is_clean_or_stuck(struct cluster *cluster, struct error *why);
/* Runs until one of those holds, or fails the run. */
void survey_await(struct cluster *cluster, bool (*holds)(struct cluster *, struct error *),
		  uint64_t limit_ns);

/* Puts every copy of every PG on the timeline. */
void survey_dump(struct cluster *cluster);
