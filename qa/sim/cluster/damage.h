/* Damage to OSDs' data, the scrubs that must repair it, and the checks of what they give up. */
#pragma once

#include "qa/sim/cluster/cluster.h"
#include "qa/sim/cluster/requests.h"

/* See sim_decay_disk. It lasts over restarts, and 0 ends it. */
void damage_decay(struct node *osd, unsigned percent);
void damage_osd_started(struct node *osd);

/* These take an object that the OSD has checkpointed, and drop the block from its cache. */
void damage_rot(struct node *osd, const struct sim_object *object, uint32_t block);
void damage_break_sector(struct node *osd, const struct sim_object *object, uint32_t block);
/* Until it restarts. A pool of size 1 may then refuse any object. */
void damage_break_index(struct node *osd);
/* Changes a copy so that no checksum shows it. Returns false if it knows no such `part`. */
bool damage_tamper(struct node *osd, const struct sim_object *object, const char *part);

/* After each turn of an OSD. */
void damage_watch(struct node *osd);
/* Whether any blocks were given up. Any OSD may then have been told that they are lost. */
bool damage_has_forfeits(struct cluster *cluster);
/* A client was given EIO. */
void damage_check_refusal(struct cluster *cluster, bytes_t key);

struct scrub_sums {
	uint64_t errors, repaired;
};
/* Scrubs every PG, and waits. */
struct scrub_sums damage_scrub(struct cluster *cluster, bool deep);
/* For a healed cluster: ends the schedule of scrubs; has a deep scrub repair all that it can. */
void damage_end_schedule(struct cluster *cluster);
void damage_settle(struct cluster *cluster);
