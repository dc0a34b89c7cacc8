#include "osd/pg/lease.h"

void leases_init(struct leases *leases, osd_id_t self, uint64_t interval_ns, uint64_t now_ns)
{
	*leases = (struct leases){ .self = self,
				   .read_lease_interval_ns = interval_ns,
				   .started_ns = now_ns };
}

void leases_free(struct leases *leases)
{
	free(leases->pairs.items);
}

void leases_follow_map(struct leases *leases, const osdmap_t *map, bool serving)
{
	leases->longest_ns = map->cluster.read_lease_max_ns;
	while (leases->pairs.count < map->osds.count)
		APPEND(leases->pairs, (struct lease_pair){ 0 });
	for (osd_id_t osd = 0; osd < (osd_id_t)leases->pairs.count; osd++) {
		struct lease_pair *pair = &leases->pairs.items[osd];
		epoch_t up_from =
			serving && osdmap_is_up(map, osd) ? map->osds.items[osd].up_from : 0;

		if (pair->up_from != up_from)
			*pair = (struct lease_pair){ .up_from = up_from,
						     .readable_until_ub = pair->readable_until_ub };
	}
}

uint64_t leases_interval(const struct leases *leases)
{
	return MIN(leases->read_lease_interval_ns, leases->longest_ns);
}

/* A time daemon can bend a clock's rate by a tenth either way, and 1.25 > 1.1 / 0.9. */
uint64_t lease_with_drift(uint64_t interval_ns)
{
	return interval_ns + interval_ns / 4;
}

static struct lease_pair *current_pair(const struct leases *leases, incarnation_t peer)
{
	if ((uint32_t)peer.osd >= leases->pairs.count)
		return NULL;

	struct lease_pair *pair = &leases->pairs.items[peer.osd];

	return pair->up_from && pair->up_from == peer.up_from ? pair : NULL;
}

pg_lease_t lease_request(struct leases *leases, osd_id_t peer, uint64_t now_ns)
{
	struct lease_pair *pair = &leases->pairs.items[peer];

	pair->asked_sequence = ++leases->sequence;
	pair->asked_ns = now_ns;
	pair->wanted = false;
	return (pg_lease_t){ pair->asked_sequence, now_ns, leases_interval(leases) };
}

void lease_take_grant(struct leases *leases, incarnation_t from, const pg_lease_t *grant,
		      uint64_t now_ns)
{
	struct lease_pair *pair = current_pair(leases, from);

	if (!pair || grant->sequence > pair->asked_sequence || grant->sent_ns > pair->asked_ns)
		return;

	uint64_t until = grant->sent_ns + MIN(grant->interval_ns, leases_interval(leases));

	pair->granted_sequence = MAX(pair->granted_sequence, grant->sequence);
	pair->readable_until = MAX(pair->readable_until, until);
	/* A peer whose grants always come too late is as good as silent. */
	if (until > now_ns)
		pair->renewed_ns = now_ns;
}

uint64_t leases_readable_until(const struct leases *leases, const struct osd_set *acting)
{
	uint64_t until = UINT64_MAX;

	FOR_EACH(osd, *acting)
		if (*osd != leases->self)
			until = MIN(until, leases->pairs.items[*osd].readable_until);
	return until;
}

bool lease_grant(struct leases *leases, incarnation_t to, const pg_lease_t *request,
		 uint64_t now_ns, pg_lease_t *grant)
{
	struct lease_pair *pair = current_pair(leases, to);

	if (!pair)
		return false;
	*grant = *request;
	grant->interval_ns = MIN(request->interval_ns, leases->longest_ns);
	pair->readable_until_ub =
		MAX(pair->readable_until_ub, now_ns + lease_with_drift(grant->interval_ns));
	return true;
}

uint64_t leases_promised_until(const struct leases *leases, osd_id_t holder)
{
	uint64_t promised = (uint32_t)holder < leases->pairs.count
				    ? leases->pairs.items[holder].readable_until_ub
				    : 0;

	return MAX(promised, leases_forgotten_until(leases));
}

uint64_t leases_forgotten_until(const struct leases *leases)
{
	return leases->started_ns + lease_with_drift(leases->longest_ns);
}
