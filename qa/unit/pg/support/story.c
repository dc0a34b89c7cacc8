#include "qa/unit/pg/support/story.h"

struct story_osd osds[STORY_OSDS];
uint64_t story_now_ns;

static const pg_id_t pg_id = { 1, 0 };
static osd_info_t infos[STORY_OSDS];
static pool_info_t pool;
static struct osd_set placed, temp;
static osdmap_t *maps[100];
static epoch_t epoch, seen[STORY_OSDS];
static struct osd_set placed_at[ARRAY_SIZE(maps)];
static uint64_t last_tid;

osd_info_t *story_info(osd_id_t osd)
{
	return &infos[osd];
}

struct peering_step story_step(osd_id_t osd)
{
	const osdmap_t *map = maps[seen[osd]];
	const osd_info_t *info = osdmap_osd(map, osd);

	return (struct peering_step){ map,
				      { osd, info->up ? info->up_from : 0 },
				      story_now_ns,
				      &osds[osd].leases,
				      &osds[osd].out };
}

static void catch_up(osd_id_t osd)
{
	struct intervals *intervals = &osds[osd].pg.intervals;

	while (!osds[osd].cut_off && seen[osd] < epoch) {
		const osdmap_t *previous = maps[seen[osd]], *map = maps[++seen[osd]];
		struct peering_step step = story_step(osd);

		/* The story decides the placement, by filling the mapping's cache. */
		intervals->mapping.placed = placed_at[map->epoch];
		intervals->mapping.layout_epoch = map->layout_epoch;
		leases_follow_map(&osds[osd].leases, map, step.self.up_from);
		peering_follow_map(&osds[osd].pg,
				   intervals_advance(intervals, pg_id, previous, map), &step);
	}
}

static void publish(void)
{
	osdmap_t map = {
		.epoch = ++epoch,
		.layout_epoch = 1,
		.cluster = { .last_pool = 1, .read_lease_max_ns = STORY_LEASE_NS },
		.osds = { infos, STORY_OSDS },
		.pools = { &pool, 1 },
		.pg_temps = { &(pg_temp_t){ pg_id, { temp.items, temp.count } }, temp.count > 0 },
	};

	INVARIANT(epoch < ARRAY_SIZE(maps));
	maps[epoch] = must(codec_clone(&osdmap_codec, &map));
	placed_at[epoch] = placed;
	for (osd_id_t osd = 0; osd < STORY_OSDS; osd++)
		catch_up(osd);
}

void story_map(const char *up)
{
	placed.count = 0;
	for (const char *digit = up; *digit && *digit != '-' && placed.count < pool.size; digit++)
		placed.items[placed.count++] = *digit - '0';
	for (osd_info_t *info = infos; info < infos + STORY_OSDS; info++) {
		bool is_up = strchr(up, '0' + info->osd);

		if (is_up != info->up)
			*(is_up ? &info->up_from : &info->down_at) = epoch + 1;
		info->up = is_up;
	}
	publish();
}

static bool deliver_from(osd_id_t from)
{
	struct pg_sends sends = osds[from].out.sends;
	bool any = sends.count;

	osds[from].out.sends = (struct pg_sends){ 0 };
	FOR_EACH(send, sends) {
		struct story_osd *to = &osds[send->to.osd];
		struct peering_step step = story_step(send->to.osd);
		const pg_header_t *header = send->body;

		if (!osds[from].cut_off && !to->cut_off &&
		    header->epoch >= to->pg.intervals.same_interval_since)
			peering_receive(&to->pg, story_step(from).self, send->type, send->body,
					&step);
	}
	pg_sends_free(&sends);
	return any;
}

void story_deliver(void)
{
	for (bool any = true; any;) {
		any = false;
		for (osd_id_t osd = 0; osd < STORY_OSDS; osd++)
			any |= deliver_from(osd);
	}
}

static bool grant_wishes(void)
{
	for (osd_id_t osd = 0; osd < STORY_OSDS; osd++) {
		const struct peering *p = &osds[osd].pg;

		if (osds[osd].cut_off)
			continue;
		if (p->wants_pg_temp)
			temp = p->pg_temp;
		else if (peering_wants_up_thru(p, maps[epoch]))
			infos[osd].up_thru = epoch;
		else
			continue;
		publish();
		return true;
	}
	return false;
}

void story_settle(void)
{
	do
		story_deliver();
	while (grant_wishes());
}

void story_begin(const char *acting, int size, int min_size)
{
	pool = (pool_info_t){
		.id = 1, .created = 1, .pg_count = 1, .size = size, .min_size = min_size
	};
	temp.count = epoch = 0;
	for (osd_id_t osd = 0; osd < STORY_OSDS; osd++) {
		infos[osd] = (osd_info_t){
			.osd = osd, .exists = true, .in = true, .store_id = 100 + osd
		};
		osds[osd] = (struct story_osd){ 0 };
		seen[osd] = 0;
		peering_init(&osds[osd].pg, pg_id, 1);
		leases_init(&osds[osd].leases, osd, STORY_LEASE_NS, 1);
	}
	story_now_ns = SECONDS(100);
	story_map(acting);
	story_settle();
}

void story_end(void)
{
	for (struct story_osd *osd = osds; osd < osds + STORY_OSDS; osd++) {
		peering_free(&osd->pg);
		leases_free(&osd->leases);
		actions_free(&osd->out);
	}
	while (epoch)
		free(maps[epoch--]);
}

static eversion_t version_in_log(const struct pg_log *log, bytes_t object)
{
	for (uint64_t counter = log->head.counter; counter > log->tail.counter; counter--)
		if (bytes_equal(pg_log_entry(log, counter)->object, object))
			return log_entry_outcome(pg_log_entry(log, counter));
	return (eversion_t){ 0 };
}

eversion_t story_write(const char *members, const char *object)
{
	osd_id_t primary = members[0] - '0';
	const struct pg_log *log = &osds[primary].pg.copy.log;
	log_entry_t entry = {
		.kind = ENTRY_MODIFY,
		.version = { seen[primary], log->head.counter + 1 },
		.object = bytes_of_string(object),
		.prior_version = version_in_log(log, bytes_of_string(object)),
		.request = { 1, ++last_tid },
	};

	INVARIANT(osds[primary].pg.state == PEERING_ACTIVE);
	for (const char *digit = members; *digit; digit++)
		copy_append(&osds[*digit - '0'].pg.copy, &entry, story_now_ns,
			    &osds[*digit - '0'].out);
	return entry.version;
}
