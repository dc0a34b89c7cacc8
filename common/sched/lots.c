/* Where waiting applications are kept, so that finding the next that fits takes no long search. */
#include "common/sched/internal.h"

static int rank_compare(const struct app_rank *a, const struct app_rank *b)
{
	if (a->risk != b->risk)
		return a->risk > b->risk ? -1 : 1;
	if (a->share != b->share)
		return a->share < b->share ? -1 : 1;
	if (a->order != b->order)
		return a->order < b->order ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int lot_compare(const struct sched_lot *a, const struct sched_lot *b)
{
	return rank_compare(&a->rank, &b->rank);
}

RB_GENERATE_INTERNAL(lot_tree, sched_lot, in_user, lot_compare, UNUSED static)

static void unlist(struct sched_lot *lot)
{
	struct sched_user *user = lot->key.user;

	if (lot->lacking == RESOURCES) {
		RB_REMOVE(lot_tree, &user->open_lots, lot);
	} else {
		LIST_REMOVE(lot, in_node);
		user->leaf->short_of[lot->lacking]--;
	}
	queue_mark_stale(user->leaf);
}

/* What trying it will read. */
static void prefetch_app(const struct sched_app *app)
{
	__builtin_prefetch(app);
	__builtin_prefetch(&app->request.nodes);
	__builtin_prefetch(&app->user);
}

static void list(struct sched_lot *lot, enum resource lacking)
{
	struct sched_user *user = lot->key.user;

	lot->lacking = lacking;
	if (lacking == RESOURCES) {
		__builtin_prefetch(lot->apps.items);
		RB_INSERT(lot_tree, &user->open_lots, lot);
	} else {
		LIST_INSERT_HEAD(&lot->key.node->closed_lots, lot, in_node);
		user->leaf->short_of[lacking]++;
	}
	queue_mark_stale(user->leaf);
}

void lot_close(struct sched_lot *lot, enum resource lacking)
{
	if (lot->lacking == lacking)
		return;
	unlist(lot);
	list(lot, lacking);
}

void lots_reopen(struct sched_node *node)
{
	struct sched_lot *lot, *next;

	LIST_FOREACH_SAFE(lot, &node->closed_lots, in_node, next)
		lot_close(lot,
			  node_lacking(node, lot->key.user->leaf, lot->key.risk, &lot->key.size));
}

void lots_turn_away(struct sched_node *node)
{
	struct sched_lot *lot, *next;

	LIST_FOREACH_SAFE(lot, &node->closed_lots, in_node, next)
		if (node_is_too_small(node, &lot->key.size))
			lot_close(lot, RESOURCES);
}

static uint64_t tag_of(const struct lot_key *key)
{
	uint64_t tag = key->user->serial * RISKS + key->risk;

	FOR_EACH_RESOURCE(r)
		tag = tag * UINT64_C(0x9e3779b97f4a7c15) + key->size.of[r];
	return tag;
}

static struct sched_lot *find(const struct lot_key *key, uint64_t tag)
{
	FOR_EACH(slot, key->node->lots)
		if (slot->tag == tag && !memcmp(&slot->lot->key, key, sizeof(*key)))
			return slot->lot;
	return NULL;
}

static void discard(struct sched_lot *lot)
{
	struct sched_node *node = lot->key.node;
	struct lot_slot last = node->lots.items[--node->lots.count];

	node->lots.items[lot->slot] = last;
	last.lot->slot = lot->slot;
	free(lot->apps.items);
	free(lot);
}

static void put(struct sched_lot *lot, uint32_t place, struct lot_entry entry)
{
	lot->apps.items[place] = entry;
	entry.app->place = place;
}

/* Fills a vacant place of the heap with an entry, which then rises or sinks to where it belongs. */
static void settle(struct sched_lot *lot, uint32_t place, struct lot_entry entry)
{
	const struct lot_entry *heap = lot->apps.items;

	for (; place && rank_compare(&entry.rank, &heap[(place - 1) / 2].rank) < 0;
	     place = (place - 1) / 2)
		put(lot, place, heap[(place - 1) / 2]);
	for (uint32_t child; (child = 2 * place + 1) < lot->apps.count; place = child) {
		child += child + 1 < lot->apps.count &&
			 rank_compare(&heap[child + 1].rank, &heap[child].rank) < 0;
		if (rank_compare(&entry.rank, &heap[child].rank) < 0)
			break;
		put(lot, place, heap[child]);
	}
	put(lot, place, entry);
}

void lot_enter(struct sched_app *app, struct sched_node *node, enum resource lacking)
{
	struct lot_key key = { app->user, node, app->request.size, app->request.risk };
	uint64_t tag = tag_of(&key);
	struct sched_lot *lot = find(&key, tag);
	bool was_listed = lot != NULL;

	if (!lot) {
		lot = NEW(struct sched_lot);
		lot->key = key;
		lot->slot = node->lots.count;
		APPEND(node->lots, (struct lot_slot){ tag, lot });
	}
	app->lot = lot;
	lot->apps.items =
		list_make_room(lot->apps.items, lot->apps.count, sizeof(*lot->apps.items));
	settle(lot, lot->apps.count++, (struct lot_entry){ app->rank, app });
	if (app->place && lot->lacking == lacking)
		return;
	if (was_listed)
		unlist(lot);
	lot->rank = lot->apps.items[0].rank;
	list(lot, lacking);
}

/* Leaving takes about as long as it takes to fetch the other node's tags. */
void lot_move(struct sched_app *app, struct sched_node *node, enum resource lacking)
{
	for (uint32_t i = 0; i < node->lots.count; i += 64 / sizeof(struct lot_slot))
		__builtin_prefetch(&node->lots.items[i]);
	lot_leave(app);
	lot_enter(app, node, lacking);
}

void lot_leave(struct sched_app *app)
{
	struct sched_lot *lot = app->lot;

	if (!lot)
		return;
	app->lot = NULL;
	if (app->place < --lot->apps.count)
		settle(lot, app->place, lot->apps.items[lot->apps.count]);
	if (app->place)
		return;
	unlist(lot);
	if (lot->apps.count) {
		lot->rank = lot->apps.items[0].rank;
		for (uint32_t i = 0; i < MIN(lot->apps.count, 3); i++)
			prefetch_app(lot->apps.items[i].app);
		list(lot, lot->lacking);
	} else {
		discard(lot);
	}
}

struct sched_lot *lots_first(const struct sched_queue *leaf)
{
	struct sched_lot *first = NULL;
	struct sched_user *user;

	TAILQ_FOREACH(user, &leaf->users, link) {
		struct sched_lot *lot = user->capped ? NULL : RB_MIN(lot_tree, &user->open_lots);

		if (lot && (!first || lot_compare(lot, first) < 0))
			first = lot;
	}
	return first;
}
