/* How many PGs a pool should have. Pure. */
#pragma once

#include "mon/pg_table.h"

uint32_t osds_in(const osdmap_t *map);

/* The power of two that gives each of so many OSDs enough copies to even out. */
uint32_t pg_count_to_spread(uint32_t osds, uint32_t size);

/*
 * The pool's present count, unless that is far too low for its share of all that is stored. Its PGs
 * are the next `pg_count` records.
 */
uint32_t pg_count_wanted(const osdmap_t *map, const pool_info_t *pool,
			 const struct pg_record *records, uint64_t stored_bytes);
