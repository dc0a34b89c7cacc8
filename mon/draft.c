#include "mon/draft.h"

#include <jansson.h>
#include <limits.h>

void draft_begin(struct draft *draft, const osdmap_t *map)
{
	*draft = (struct draft){ map, { .epoch = map->epoch + 1, .cluster = map->cluster } };
}

void draft_free(struct draft *draft)
{
	free(draft->increment.osds.items);
	free(draft->increment.pools.items);
	free(draft->increment.removed_pools.items);
	free(draft->increment.revoked.items);
	free(draft->increment.pg_temps.items);
	free(draft->increment.exceptions.items);
	free(draft->increment.blocklist.items);
}

bool draft_is_empty(const struct draft *draft)
{
	const osdmap_increment_t *next = &draft->increment;
	const cluster_info_t *cluster = &draft->map->cluster;

	return !next->osds.count && !next->pools.count && !next->removed_pools.count &&
	       !next->pg_temps.count && !next->blocklist.count && !next->revoked.count &&
	       !next->exceptions.count && next->cluster.noout == cluster->noout &&
	       next->cluster.mons.items == cluster->mons.items &&
	       next->cluster.settings.items == cluster->settings.items &&
	       next->cluster.ticket_generation == cluster->ticket_generation &&
	       next->cluster.read_lease_max_ns == cluster->read_lease_max_ns;
}

static osd_info_t *edited_osd(const struct draft *draft, osd_id_t osd)
{
	for (uint32_t i = 0; i < draft->increment.osds.count; i++)
		if (draft->increment.osds.items[i].osd == osd)
			return &draft->increment.osds.items[i];
	return NULL;
}

const osd_info_t *draft_osd(const struct draft *draft, osd_id_t osd)
{
	const osd_info_t *edited = edited_osd(draft, osd);

	if (edited)
		return edited->exists ? edited : NULL;
	return osdmap_osd(draft->map, osd);
}

osd_info_t *draft_edit_osd(struct draft *draft, osd_id_t osd)
{
	osd_info_t *edited = edited_osd(draft, osd);
	const osd_info_t *known = osdmap_past_osd(draft->map, osd);

	if (edited)
		return edited;
	osd_info_t info = known ? *known : (osd_info_t){ .osd = osd };

	if (!info.exists)
		info.exists = info.in = true;
	APPEND(draft->increment.osds, info);
	return &draft->increment.osds.items[draft->increment.osds.count - 1];
}

/* One that comes up in this very epoch is not yet anybody's to speak of. */
static const osd_info_t *latest(const struct draft *draft, incarnation_t who)
{
	const osd_info_t *info = draft_osd(draft, who.osd);

	return info && info->up_from == who.up_from && who.up_from <= draft->map->epoch ? info
											: NULL;
}

void draft_mark_down(struct draft *draft, incarnation_t who)
{
	const osd_info_t *info = latest(draft, who);

	if (!info || !info->up)
		return;
	osd_info_t *next = draft_edit_osd(draft, who.osd);

	next->up = false;
	next->down_at = draft->increment.epoch;
}

void draft_mark_dead(struct draft *draft, incarnation_t who)
{
	const osd_info_t *info = latest(draft, who);

	if (!info || osd_is_dead(info))
		return;
	draft_mark_down(draft, who);
	draft_edit_osd(draft, who.osd)->dead_epoch = draft->increment.epoch;
}

/* A revocation is never refused. A full list is emptied by letting every older ticket expire. */
void draft_revoke(struct draft *draft, uint64_t serial)
{
	osdmap_increment_t *next = &draft->increment;

	FOR_EACH(earlier, next->revoked)
		if (*earlier == serial)
			return;
	APPEND(next->revoked, serial);
	if (draft->map->revocations.count + next->revoked.count > MAX_REVOCATIONS)
		next->cluster.ticket_generation = draft->map->cluster.ticket_generation + 2;
}

void draft_place(struct draft *draft, osd_id_t osd, bool in)
{
	const osd_info_t *info = draft_osd(draft, osd);

	if (info->in == in && !info->auto_out)
		return;
	osd_info_t *next = draft_edit_osd(draft, osd);

	next->in = in;
	next->auto_out = false;
}

bool label_is_valid(bytes_t label)
{
	if (label.length > MAX_LABEL_BYTES)
		return false;
	for (uint32_t i = 0; i < label.length; i++) {
		uint8_t byte = label.data[i];
		bool c1_control = i && label.data[i - 1] == 0xc2 && byte < 0xa0;

		if (byte < ' ' || byte == 0x7f || c1_control)
			return false;
	}
	json_t *utf8 = json_stringn(label.length ? (const char *)label.data : "", label.length);
	bool valid = utf8;

	json_decref(utf8);
	return valid;
}

int boot_check(const osd_boot_t *boot, struct error *error)
{
	if (!label_is_valid(boot->host) || !label_is_valid(boot->rack))
		return error_set(error, -EINVAL,
				 "its host and rack must be printable UTF-8 of at most %d bytes",
				 MAX_LABEL_BYTES);
	if (boot->lock.path.length >= PATH_MAX)
		return error_set(error, -EINVAL, "the path of its store is too long");
	return 0;
}

bool boot_is_stale(const osdmap_t *map, osd_id_t osd, const osd_boot_t *boot)
{
	const osd_info_t *info = osdmap_osd(map, osd);

	return osdmap_has_retired(map, osd, boot->store_id) ||
	       (info && (info->up_from > boot->epoch || info->boot_nonce == boot->boot_nonce));
}

void osd_set_weight(osd_info_t *info, uint32_t size_weight, uint32_t discount)
{
	info->size_weight = size_weight;
	info->discount = discount;
	info->weight = MAX((uint64_t)size_weight * (WEIGHT_ONE - discount) / WEIGHT_ONE, 1);
}

void draft_boot(struct draft *draft, osd_id_t osd, const osd_boot_t *boot)
{
	const osd_info_t *known = osdmap_osd(draft->map, osd);

	if (known && known->up) {
		draft_mark_down(draft, incarnation_of(known));
		return;
	}
	/* Coming up would hide whatever else this epoch says of it, such as its death. */
	if (edited_osd(draft, osd))
		return;
	osd_info_t *info = draft_edit_osd(draft, osd);

	info->up = true;
	info->in |= info->auto_out;
	info->auto_out = info->retired = false;
	osd_set_weight(info, MIN(boot->total_bytes / (GIB(1024) / WEIGHT_ONE), INT32_MAX),
		       info->discount);
	info->host = boot->host;
	info->rack = boot->rack;
	info->up_from = draft->increment.epoch;
	info->addr = boot->addr;
	info->boot_nonce = boot->boot_nonce;
	info->store_id = boot->store_id;
	info->store_runs = boot->store_runs;
	info->lock = boot->lock;
}

static bool is_osd_set(const osdmap_t *map, osd_id_list_t osds)
{
	struct osd_set set = { 0 };

	FOR_EACH(osd, osds) {
		if (set.count == MAX_POOL_SIZE || !osdmap_osd(map, *osd) || osd_set_has(&set, *osd))
			return false;
		set.items[set.count++] = *osd;
	}
	return true;
}

void draft_alive(struct draft *draft, osd_id_t osd, const osd_alive_t *alive)
{
	const osd_info_t *info = latest(draft, (incarnation_t){ osd, alive->up_from });
	epoch_t up_thru = MIN(alive->up_thru, draft->map->epoch);

	if (!info || !info->up)
		return;
	if (up_thru > info->up_thru)
		draft_edit_osd(draft, osd)->up_thru = up_thru;
	for (uint32_t i = 0; i < alive->pg_temps.count; i++) {
		const pg_temp_t *temp = &alive->pg_temps.items[i];
		struct pg_mapping mapping = { 0 };

		pg_mapping_update(&mapping, draft->map, temp->pg);
		if (osd_set_primary(&mapping.acting) == osd && is_osd_set(draft->map, temp->osds))
			APPEND(draft->increment.pg_temps, *temp);
	}
}

static bool lists_equal(osd_id_list_t a, osd_id_list_t b)
{
	return bytes_equal(bytes_of(a.items, a.count * sizeof(osd_id_t)),
			   bytes_of(b.items, b.count * sizeof(osd_id_t)));
}

static bool temp_serves(const osdmap_t *map, const pg_temp_t *temp)
{
	struct pg_mapping mapping = { 0 };
	bool any_up = false;

	pg_mapping_update(&mapping, map, temp->pg);
	for (uint32_t i = 0; i < temp->osds.count; i++)
		any_up |= osdmap_is_up(map, temp->osds.items[i]);
	return any_up && temp->osds.count <= mapping.size &&
	       !lists_equal(temp->osds, (osd_id_list_t){ mapping.up.items, mapping.up.count });
}

struct wish {
	pg_temp_t temp;
	uint32_t order;
};

static int compare_wishes(const void *left, const void *right)
{
	const struct wish *a = left, *b = right;

	if (a->temp.pg.pool != b->temp.pg.pool)
		return a->temp.pg.pool < b->temp.pg.pool ? -1 : 1;
	if (a->temp.pg.seed != b->temp.pg.seed)
		return a->temp.pg.seed < b->temp.pg.seed ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* Adds the change, if any, that leaves the PG with this pg_temp, or with none if it is useless. */
static void settle_temp(struct draft *draft, const osdmap_t *next, pg_temp_t temp)
{
	const pg_temp_t *present = osdmap_pg_temp(draft->map, temp.pg);

	if (!temp_serves(next, &temp))
		temp.osds = (osd_id_list_t){ 0 };
	if (!lists_equal(temp.osds, present ? present->osds : (osd_id_list_t){ 0 }))
		APPEND(draft->increment.pg_temps, temp);
}

/* For each PG the last wish counts, and the pg_temp that it has is the first. */
static void settle_temps(struct draft *draft)
{
	struct {
		struct wish *items;
		uint32_t count;
	} wishes = { 0 };
	osdmap_t *next = NULL;

	for (uint32_t i = 0; i < draft->map->pg_temps.count; i++)
		APPEND(wishes, (struct wish){ draft->map->pg_temps.items[i], 0 });
	FOR_EACH(temp, draft->increment.pg_temps)
		APPEND(wishes, (struct wish){ *temp, wishes.count });
	if (!wishes.count)
		return;
	qsort(wishes.items, wishes.count, sizeof(struct wish), compare_wishes);
	draft->increment.pg_temps.count = 0;
	INVARIANT(osdmap_apply(draft->map, &draft->increment, &next) == 0);
	for (uint32_t i = 0; i < wishes.count; i++)
		if (i + 1 == wishes.count ||
		    !pg_id_equal(wishes.items[i].temp.pg, wishes.items[i + 1].temp.pg))
			settle_temp(draft, next, wishes.items[i].temp);
	free(next);
	free(wishes.items);
}

/* It must have an effect, and not work against a change of weight that comes after it. */
static bool exception_serves(const osdmap_t *map, const osdmap_t *next,
			     const pg_exception_t *exception)
{
	const pool_info_t *pool = osdmap_pool(next, exception->pg.pool);
	struct osd_set drawn, placed;

	placement_draw(next, pool, exception->pg.seed, &drawn);
	placement_compute(next, pool, exception->pg.seed, &placed);

	uint32_t place = osd_set_find(&drawn, exception->from);

	return place < placed.count && placed.items[place] == exception->to &&
	       next->osds.items[exception->to].weight >= map->osds.items[exception->to].weight &&
	       next->osds.items[exception->from].weight <= map->osds.items[exception->from].weight;
}

/* Returns whether it dropped any, which can leave others of the same PG without effect. */
static bool drop_exceptions(struct draft *draft)
{
	osdmap_increment_t *increment = &draft->increment;
	uint32_t count = increment->exceptions.count;
	osdmap_t *next = NULL;

	if (!draft->map->exceptions.count)
		return false;
	INVARIANT(osdmap_apply(draft->map, increment, &next) == 0);
	FOR_EACH(exception, next->exceptions)
		if (next->layout_epoch == next->epoch &&
		    !exception_serves(draft->map, next, exception))
			APPEND(increment->exceptions,
			       (pg_exception_t){ exception->pg, exception->from, NO_OSD });
	free(next);
	return increment->exceptions.count > count;
}

bool draft_finish(struct draft *draft)
{
	if (draft_is_empty(draft))
		return false;
	while (drop_exceptions(draft))
		;
	settle_temps(draft);
	return !draft_is_empty(draft);
}
