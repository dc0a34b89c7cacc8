/* What the OSDs have told this leader about themselves and their PGs. Pure, and never stored. */
#pragma once

#include "common/map/placement.h"

struct pg_record {
	pg_id_t pg;
	struct pg_mapping mapping;
	epoch_t interval_since; /* or when this leader began, if that is later */
	epoch_t reported_at;	/* the epoch of the report that `stat` is from */
	epoch_t floor;		/* it needs no older map; 0 until it is reported */
	pg_stat_t stat;		/* its `blocked_by` and `first_damaged` are empty */
	struct osd_set blocked_by;
	char first_damaged[64]; /* empty if the name is not fit to show */
};

struct osd_usage {
	bool reporting; /* since its session opened */
	char io_backend[16], version[32];
	uint64_t total_bytes, used_bytes, slowest_disk_ns;
	osd_id_t too_full; /* for a write that this one refused, or NO_OSD */
};

struct pg_table {
	struct {
		struct pg_record *items; /* sorted by PG */
		uint32_t count;
	} pgs;
	struct {
		struct osd_usage *items; /* indexed by id */
		uint32_t count;
	} osds;
};

/* The table starts zeroed, and must see every epoch from its first on. */
void pg_table_follow(struct pg_table *table, const osdmap_t *map);
void pg_table_free(struct pg_table *table);

/* NULL if there is no such PG. */
struct pg_record *pg_table_find(const struct pg_table *table, pg_id_t pg);

void pg_table_report(struct pg_table *table, const osdmap_t *map, osd_id_t osd,
		     const osd_report_t *report);
void pg_table_session_closed(struct pg_table *table, osd_id_t osd);

/* What its present primary says of the present interval; 0 if that is unknown. */
uint32_t pg_table_state(const struct pg_table *table, const struct pg_record *record);
/* Whether it was reported clean as of this very epoch. */
bool pg_table_is_clean(const struct pg_table *table, const struct pg_record *record, epoch_t epoch);

/* Whether it is full, or a write was lately refused for its sake. */
bool pg_table_lacks_room(const struct pg_table *table, osd_id_t osd);

/* As its PGs were last reported, clones included, and each object once. */
struct pool_usage {
	uint64_t objects, bytes;
	bool complete; /* every PG was active then, so that its primary knew */
};
struct pool_usage pg_table_pool_usage(const struct pg_table *table, const pool_info_t *pool);

/* The PG with the lowest floor, or NULL if there are no PGs. */
const struct pg_record *pg_table_lowest(const struct pg_table *table);
/* The oldest epoch that must be kept, if at least `least_kept` are. It may be 0. */
epoch_t pg_table_trim_to(const struct pg_table *table, epoch_t newest, uint32_t least_kept);
