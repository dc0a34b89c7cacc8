/*
 * Evens out the numbers of PG copies. An account is one OSD's copies in one pool, or in all pools.
 * Copies go from accounts that are over their share to those under it, along a chain of OSDs where
 * failure domains allow no direct move. Each chain brings an account closer and takes none out of
 * its range, so the search ends.
 */
#include <math.h>

#include "mon/layout.h"

#define ROUNDING 1e-6

struct account {
	double share;
	int64_t copies;
};

/* How a search reached an OSD. */
struct hop {
	uint64_t search; /* that last did */
	osd_id_t from;	 /* NO_OSD at the start */
	uint32_t pg;
};

struct balancer {
	struct layout *layout;
	const osdmap_t *map;
	uint32_t osds;
	struct account *accounts; /* for each pool and then for all: one for each OSD */
	uint32_t *pool_of;	  /* for each PG, by their indices */
	uint32_list_t *pgs_on;	  /* for each OSD */
	osd_id_t *domains;	  /* for each kind of domain and OSD: the domain's first OSD */
	bool *locked;		  /* as `accounts`: the OSD's domain is due a copy of every PG */
	struct hop *hops;
	osd_id_t *queue;
	uint64_t search;
};

static struct account *accounts_of(const struct balancer *balancer, uint32_t pool)
{
	return balancer->accounts + (size_t)pool * balancer->osds;
}

static uint32_t all_pools(const struct balancer *balancer)
{
	return balancer->map->pools.count;
}

static const osd_id_t *domains_of(const struct balancer *balancer, uint32_t pool)
{
	return balancer->domains +
	       (size_t)balancer->map->pools.items[pool].failure_domain * balancer->osds;
}

static double excess(const struct account *account)
{
	return (double)account->copies - account->share;
}

static void find_domains(struct balancer *balancer, enum failure_domain kind)
{
	const osd_info_t *osds = balancer->map->osds.items;
	osd_id_t *domains = balancer->domains + (size_t)kind * balancer->osds;

	for (osd_id_t osd = 0; osd < (osd_id_t)balancer->osds; osd++) {
		domains[osd] = osd;
		for (osd_id_t first = 0; kind != DOMAIN_OSD && domains[osd] == osd && first < osd;
		     first++)
			if (domains[first] == first &&
			    placement_shares_domain(&osds[first], &osds[osd], kind))
				domains[osd] = first;
	}
}

static double weight_of(const osd_info_t *info)
{
	return info->in ? info->weight : 0;
}

/* By weight; but a domain has one copy of a PG at most, and the others share what it cannot take.
 */
static void find_shares(struct balancer *balancer, uint32_t pool)
{
	const pool_info_t *info = &balancer->map->pools.items[pool];
	const osd_id_t *domains = domains_of(balancer, pool);
	double *weights = must(calloc(balancer->osds + 1, sizeof(*weights)));
	bool *locked = balancer->locked + (size_t)pool * balancer->osds;
	double total = 0, copies = info->size;

	FOR_EACH(osd, balancer->map->osds) {
		weights[domains[osd->osd]] += weight_of(osd);
		total += weight_of(osd);
	}
	for (int round = 0; round < info->size; round++) {
		for (uint32_t first = 0; first < balancer->osds; first++) {
			if (locked[first] || weights[first] <= 0 || weights[first] * copies < total)
				continue;
			locked[first] = true;
			total -= weights[first];
			copies--;
		}
	}
	FOR_EACH(osd, balancer->map->osds) {
		osd_id_t first = domains[osd->osd];
		double share = 0;

		locked[osd->osd] = locked[first];
		if (weight_of(osd) > 0)
			share = weight_of(osd) * info->pg_count *
				(locked[first] ? 1 / weights[first] : copies / total);
		accounts_of(balancer, pool)[osd->osd].share = share;
		accounts_of(balancer, all_pools(balancer))[osd->osd].share += share;
	}
	free(weights);
}

static void count_copy(struct balancer *balancer, uint32_t pg, osd_id_t osd, int sign)
{
	accounts_of(balancer, balancer->pool_of[pg])[osd].copies += sign;
	accounts_of(balancer, all_pools(balancer))[osd].copies += sign;
}

static void move_copy(struct balancer *balancer, uint32_t pg, osd_id_t from, osd_id_t to)
{
	uint32_list_t *pgs = &balancer->pgs_on[from];
	uint32_t place = 0;

	while (pgs->items[place] != pg)
		place++;
	pgs->items[place] = pgs->items[--pgs->count];
	APPEND(balancer->pgs_on[to], pg);
	count_copy(balancer, pg, from, -1);
	count_copy(balancer, pg, to, 1);
	layout_move(balancer->layout, pg, from, to);
}

/* Moves of one PG depend on each other, so a chain has each only once. */
static bool is_in_chain(const struct balancer *balancer, osd_id_t end, uint32_t pg)
{
	for (const struct hop *hop = &balancer->hops[end]; hop->from != NO_OSD;
	     hop = &balancer->hops[hop->from])
		if (hop->pg == pg)
			return true;
	return false;
}

/* A move for the sake of the sum keeps its own pool in range. */
static bool suits(const struct balancer *balancer, uint32_t goal, uint32_t pool, osd_id_t from,
		  osd_id_t to)
{
	const struct account *accounts = accounts_of(balancer, pool);

	if (goal != all_pools(balancer))
		return pool == goal;
	return excess(&accounts[from]) > ROUNDING && excess(&accounts[to]) < -ROUNDING;
}

/* A domain that is due a copy of every PG gives none away. */
static bool can_exchange(const struct balancer *balancer, uint32_t pool, osd_id_t from, osd_id_t to)
{
	const osd_id_t *domains = domains_of(balancer, pool);
	const bool *locked = balancer->locked + (size_t)pool * balancer->osds;

	return domains[from] == domains[to] || !locked[from];
}

static bool reach(struct balancer *balancer, uint32_t goal, osd_id_t from, osd_id_t to)
{
	if (balancer->hops[to].search == balancer->search || !balancer->map->osds.items[to].in ||
	    (goal != all_pools(balancer) && !can_exchange(balancer, goal, from, to)))
		return false;
	FOR_EACH(pg, balancer->pgs_on[from]) {
		if (!suits(balancer, goal, balancer->pool_of[*pg], from, to) ||
		    !layout_may_move(balancer->layout, *pg, from, to) ||
		    is_in_chain(balancer, from, *pg))
			continue;
		balancer->hops[to] = (struct hop){ balancer->search, from, *pg };
		return true;
	}
	return false;
}

/*
 * Takes a copy from `start` to the nearest account with an excess under `limit`. What a failed
 * search reached leads to none, and stays marked, so that the next does not go there again.
 */
static bool pass_copy(struct balancer *balancer, uint32_t goal, osd_id_t start, double limit)
{
	const struct account *accounts = accounts_of(balancer, goal);
	osd_id_t osds = (osd_id_t)balancer->osds;
	uint32_t count = 0;

	if (balancer->hops[start].search == balancer->search)
		return false;
	balancer->hops[start] = (struct hop){ balancer->search, .from = NO_OSD };
	balancer->queue[count++] = start;
	for (uint32_t next = 0; next < count; next++) {
		osd_id_t from = balancer->queue[next];

		/* Each search starts elsewhere, so that the moves are spread over pairs of OSDs. */
		for (osd_id_t step = 0; step < osds; step++) {
			osd_id_t to = (osd_id_t)((from + balancer->search + step) % osds);

			if (excess(&accounts[to]) >= limit || !reach(balancer, goal, from, to))
				continue;
			for (; to != start; to = balancer->hops[to].from)
				move_copy(balancer, balancer->hops[to].pg, balancer->hops[to].from,
					  to);
			balancer->search++;
			return true;
		}
		for (osd_id_t to = 0; to < osds; to++)
			if (excess(&accounts[to]) >= limit && reach(balancer, goal, from, to))
				balancer->queue[count++] = to;
	}
	return false;
}

/* First the moves that mend two accounts, then those that mend one. */
static void even_out(struct balancer *balancer, uint32_t goal)
{
	static const struct {
		double gives_over, takes_under;
	} rounds[] = { { 1 - ROUNDING, ROUNDING - 1 },
		       { 1 - ROUNDING, -ROUNDING },
		       { ROUNDING, ROUNDING - 1 } };
	const struct account *accounts = accounts_of(balancer, goal);

	for (size_t round = 0; round < ARRAY_SIZE(rounds); round++) {
		uint32_t takers = 0;

		balancer->search++;
		for (uint32_t osd = 0; osd < balancer->osds; osd++)
			takers += excess(&accounts[osd]) < rounds[round].takes_under;
		for (osd_id_t osd = 0; takers && osd < (osd_id_t)balancer->osds; osd++)
			while (excess(&accounts[osd]) > rounds[round].gives_over &&
			       pass_copy(balancer, goal, osd, rounds[round].takes_under))
				;
	}
}

#define ARRAY_OF(pointer, count) ((pointer) = must(calloc((size_t)(count) + 1, sizeof(*(pointer)))))

static void balancer_init(struct balancer *balancer, struct layout *layout)
{
	const osdmap_t *map = layout->map;
	size_t osds = map->osds.count;

	*balancer = (struct balancer){ layout, map, .osds = map->osds.count };
	ARRAY_OF(balancer->accounts, (map->pools.count + 1) * osds);
	ARRAY_OF(balancer->locked, map->pools.count * osds);
	ARRAY_OF(balancer->pool_of, layout->table->pgs.count);
	ARRAY_OF(balancer->pgs_on, osds);
	ARRAY_OF(balancer->domains, (DOMAIN_OSD + 1) * osds);
	ARRAY_OF(balancer->hops, osds);
	ARRAY_OF(balancer->queue, osds);
	for (enum failure_domain kind = 0; kind <= DOMAIN_OSD; kind++)
		find_domains(balancer, kind);
	for (uint32_t pool = 0; pool < map->pools.count; pool++)
		find_shares(balancer, pool);
	for (uint32_t pg = 0; pg < layout->table->pgs.count; pg++) {
		balancer->pool_of[pg] =
			osdmap_pool(map, layout->table->pgs.items[pg].pg.pool) - map->pools.items;
		FOR_EACH(osd, layout->placed[pg]) {
			APPEND(balancer->pgs_on[*osd], pg);
			count_copy(balancer, pg, *osd, 1);
		}
	}
}

static void balancer_free(struct balancer *balancer)
{
	for (uint32_t osd = 0; osd < balancer->osds; osd++)
		free(balancer->pgs_on[osd].items);
	free(balancer->accounts);
	free(balancer->locked);
	free(balancer->pool_of);
	free(balancer->pgs_on);
	free(balancer->domains);
	free(balancer->hops);
	free(balancer->queue);
}

uint32_t layout_balance(struct layout *layout)
{
	struct balancer balancer;
	uint32_t uneven = 0;

	balancer_init(&balancer, layout);
	for (uint32_t goal = 0; goal <= all_pools(&balancer); goal++)
		even_out(&balancer, goal);
	for (uint32_t osd = 0; osd < balancer.osds; osd++) {
		bool is_off = false;

		for (uint32_t goal = 0; goal <= all_pools(&balancer); goal++)
			is_off |= fabs(excess(&accounts_of(&balancer, goal)[osd])) > 1 + ROUNDING;
		uneven += is_off;
	}
	balancer_free(&balancer);
	return uneven;
}
