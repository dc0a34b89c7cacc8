/* Between the files of the scheduler. */
#pragma once

#include "common/sched/sched.h"

/*
 * Waiting applications that one node admits or refuses alike. A lot is closed while they do not fit
 * there, so that no search meets them, and a release reopens lots without touching applications.
 */
struct sched_lot {
	RB_ENTRY(sched_lot) in_user;
	struct app_rank rank; /* of the first */
	struct lot_key {
		struct sched_user *user;
		struct sched_node *node;
		resources_t size;
		uint64_t risk;
	} key;
	/* A binary heap. It copies the ranks, since reading an application is a miss of the cache.
	 */
	struct {
		struct lot_entry {
			struct app_rank rank;
			struct sched_app *app;
		} * items;
		uint32_t count;
	} apps;
	enum resource lacking; /* RESOURCES while it is open */
	LIST_ENTRY(sched_lot) in_node;
	uint32_t slot; /* among its node's */
};

#define QUEUE_FOREACH(queue, sched) \
	for (struct sched_queue *queue = (sched)->queues; queue; queue = queue->hh.next)
#define ANCESTOR_FOREACH(queue, leaf) \
	for (struct sched_queue *queue = leaf; queue; queue = queue->parent)

static inline uint32_t request_parts(const struct sched_request *request)
{
	return request->node_count + !!request->source_count;
}

/* No release would make room there. So it is with a node that has not reported. */
static inline bool node_is_too_small(const struct sched_node *node, const resources_t *size)
{
	return resources_lacking(&(resources_t){ 0 }, size, &node->capacity) != RESOURCES;
}

/* sched.c */

void sched_note_changed(struct sched *sched, struct sched_app *app);
/* What a node lacks for one of that leaf's containers, or RESOURCES. */
enum resource node_lacking(const struct sched_node *node, const struct sched_queue *leaf,
			   enum risk risk, const resources_t *size);
bool claim_admits(const struct sched_claim *claim, const struct sched_queue *leaf, enum risk risk);
/* Counts it against its application, queues and nodes or, with -1, no longer. */
void container_charge(struct sched *sched, struct sched_container *container, int sign);
void app_line_up(struct sched *sched, struct sched_app *app);
void app_start_running(struct sched *sched, struct sched_app *app);
/* Moves an application out of an earlier configuration's queues, if one is left there. */
bool sched_move_one(struct sched *sched);

/* delay.c */

void delay_begin(struct sched *sched, struct sched_app *app);
void delay_end(struct sched *sched, struct sched_app *app);
/* It insists on its nearest sources again. */
void delay_reset(struct sched *sched, struct sched_app *app);
/* Allows more distance to an application that has missed enough offers, if there is one. */
bool delay_relax_one(struct sched *sched);

/* lots.c */

/* Has it wait at a node: untried, or for what the node was found to lack. */
void lot_enter(struct sched_app *app, struct sched_node *node, enum resource lacking);
void lot_move(struct sched_app *app, struct sched_node *node, enum resource lacking);
void lot_leave(struct sched_app *app);
void lot_close(struct sched_lot *lot, enum resource lacking);
void lots_reopen(struct sched_node *node);
/* Opens those that a node has become too small for, since they may have another source. */
void lots_turn_away(struct sched_node *node);
/* The open lot of a leaf that is next, or NULL. */
struct sched_lot *lots_first(const struct sched_queue *leaf);

/* queues.c */

void queues_build(struct sched *sched);
struct sched_queue *queue_find(const struct sched *sched, bytes_t path);
struct sched_queue *queue_add(struct sched *sched, struct sched_queue *parent,
			      const queue_config_t *config, bool is_leaf);
void queue_free(struct sched_queue *queue);
void queues_drop_unused(struct sched *sched);
void queue_mark_stale(struct sched_queue *queue);
/* Brings bounds and caps up to date with the total and with what was released. */
void queues_prepare(struct sched *sched);
/* The leaf whose turn it is, or NULL. */
struct sched_queue *queues_next_leaf(struct sched *sched);
/* Caps the user or the queue that one more container would take over its limit, if any. */
bool queues_cap(const struct sched *sched, const struct sched_app *app);
bool queues_admit(const struct sched *sched, const struct sched_user *user);
void queues_divide(struct sched *sched);

/* rules.c */

/* The leaf for an application, which it may create; or NULL with a constant reason. */
struct sched_queue *rules_place(struct sched *sched, const sched_names_t *names, enum risk risk,
				const char **rejection);

/* preempt.c */

void container_revoke(struct sched *sched, struct sched_container *container);
/* Makes room for an application without a container, at the cost of those at less risk. */
void preempt_for_risk(struct sched *sched, const struct sched_app *app);
void preempt_for_shares(struct sched *sched);
void claims_expire(struct sched *sched, uint64_t now_ns);
