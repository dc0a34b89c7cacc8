/* Where waiting applications are kept, so that finding the next that fits takes no long search. */
#include "common/sched/internal.h"

static int rank_compare(const struct app_rank *a, const struct app_rank *b)
{
	if (a->risk != b->risk)
		return a->risk > b->risk ? -1 : 1;
	if (a->share != b->share)
		return a->share < b->share ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int app_compare(const struct sched_app *a, const struct sched_app *b)
{
	return rank_compare(&a->rank, &b->rank);
}

static int lot_compare(const struct sched_lot *a, const struct sched_lot *b)
{
	return rank_compare(&a->rank, &b->rank);
}

RB_GENERATE_INTERNAL(app_tree, sched_app, in_lot, app_compare, UNUSED static)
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

static void list(struct sched_lot *lot, enum resource lacking)
{
	struct sched_user *user = lot->key.user;

	lot->rank = lot->first->rank;
	lot->lacking = lacking;
	if (lacking == RESOURCES) {
		RB_INSERT(lot_tree, &user->open_lots, lot);
	} else {
		LIST_INSERT_HEAD(&lot->key.node->closed_lots, lot, in_node);
		user->leaf->short_of[lacking]++;
	}
	queue_mark_stale(user->leaf);
}

void lot_close(struct sched_lot *lot, enum resource lacking)
{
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

void lot_enter(struct sched *sched, struct sched_app *app, struct sched_node *node,
	       enum resource lacking)
{
	struct lot_key key = { app->user, node, app->request.size, app->request.risk };
	struct sched_lot *lot;

	HASH_FIND(hh, sched->lots, &key, sizeof(key), lot);
	if (lot) {
		unlist(lot);
	} else {
		lot = NEW(struct sched_lot);
		lot->key = key;
		HASH_ADD(hh, sched->lots, key, sizeof(key), lot);
		must(lot->hh.tbl);
	}
	app->lot = lot;
	RB_INSERT(app_tree, &lot->apps, app);
	if (!lot->first || app_compare(app, lot->first) < 0)
		lot->first = app;
	list(lot, lacking);
}

void lot_leave(struct sched *sched, struct sched_app *app)
{
	struct sched_lot *lot = app->lot;

	if (!lot)
		return;
	app->lot = NULL;
	RB_REMOVE(app_tree, &lot->apps, app);
	if (lot->first != app)
		return;
	unlist(lot);
	lot->first = RB_MIN(app_tree, &lot->apps);
	if (lot->first) {
		list(lot, lot->lacking);
	} else {
		HASH_DEL(sched->lots, lot);
		free(lot);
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
