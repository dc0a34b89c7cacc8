/* Whether a pool has reached its quota is a flag in the map, which the primaries obey. Pure. */
#pragma once

#include "mon/draft.h"
#include "mon/pg_table.h"

/* Brings each pool's flag into line with the latest reports. */
void quotas_judge(const struct pg_table *table, struct draft *draft);
