/* The next epoch while it is being put together, and the rules for what may go in. Pure. */
#pragma once

#include "common/map/placement.h"

/* It borrows from the map, and the bytes of whatever is put in. */
struct draft {
	const osdmap_t *map;
	osdmap_increment_t increment;
};

void draft_begin(struct draft *draft, const osdmap_t *map);
/* Drops the exceptions and pg_temps that no longer serve. Returns whether the increment changes
 * anything. */
bool draft_finish(struct draft *draft);
void draft_free(struct draft *draft);
bool draft_is_empty(const struct draft *draft);

/* The OSD as it will be, or NULL if there is none. Both hold until the next edit. */
const osd_info_t *draft_osd(const struct draft *draft, osd_id_t osd);
osd_info_t *draft_edit_osd(struct draft *draft, osd_id_t osd);

/* An operator's in or out. It replaces an automatic one, so the next boot does not undo it. */
void draft_place(struct draft *draft, osd_id_t osd, bool in);

/* Each does nothing unless the draft still shows that incarnation as the OSD's latest. */
void draft_mark_down(struct draft *draft, incarnation_t who);
void draft_mark_dead(struct draft *draft, incarnation_t who);
void draft_alive(struct draft *draft, osd_id_t osd, const osd_alive_t *alive);

/* Voids the tickets with that serial. */
void draft_revoke(struct draft *draft, uint64_t serial);

/* Returns 0, or -EINVAL for a boot that no map can hold. */
int boot_check(const osd_boot_t *boot, struct error *error);
/* Whether the map already answers it or a later one, or has retired its store. */
bool boot_is_stale(const osdmap_t *map, osd_id_t osd, const osd_boot_t *boot);
/* Takes one step: an OSD that is still shown up goes down, and comes up in the next epoch. */
void draft_boot(struct draft *draft, osd_id_t osd, const osd_boot_t *boot);

void osd_set_weight(osd_info_t *info, uint32_t size_weight, uint32_t discount);

/* Valid UTF-8 of at most MAX_LABEL_BYTES, without control characters. */
bool label_is_valid(bytes_t label);

static inline incarnation_t incarnation_of(const osd_info_t *info)
{
	return (incarnation_t){ info->osd, info->up_from };
}
