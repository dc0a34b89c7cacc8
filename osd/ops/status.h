/* What a primary tells monitors and operators about its PG. */
#pragma once

#include "osd/ops/pg.h"

/* `blocked_by` is an array for free(). */
pg_stat_t pg_status(struct pg *pg);

/* Those who are down, not given up on, and may hold an unfound object; in an array for free(). */
osd_id_list_t pg_might_have_unfound(const struct pg *pg);
