/*
 * Monte Carlo tree search as Spear does it. A node is worth the best makespan found below it, since
 * nothing but our own choices stands in the way. The player's odds order a node's expansion, the
 * player does the rollouts, and later moves get fewer of them.
 */
#include "common/plan/player.h"

enum {
	FIRST_ROLLOUTS = 100, /* divided by the number of the move */
	LEAST_ROLLOUTS = 10,
};

#define EXPLORATION 2.75 /* mean durations */

struct node {
	struct node *parent, *children[MOST_ACTIONS]; /* in the order of the actions */
	uint32_t expanded, visits;
	double best;
};

struct tree {
	struct player *player;
	struct node nodes[FIRST_ROLLOUTS + 1];
	uint32_t node_count;
	struct environment trial;
	/* Whole episodes. The best is kept from move to move, and begins with the moves made. */
	uint8_t *moves, *best_moves;
	uint32_t made, length;
	double best;
};

static struct node *add_node(struct tree *tree, struct node *parent)
{
	tree->nodes[tree->node_count] = (struct node){ .parent = parent, .best = INFINITY };
	return &tree->nodes[tree->node_count++];
}

static uint32_t expand(struct tree *tree, struct node *node, const struct actions *actions)
{
	float odds[MOST_ACTIONS];
	uint32_t choice;

	player_odds(tree->player, &tree->trial, actions, odds);
	for (uint32_t i = 0; i < actions->count; i++)
		odds[i] = node->children[i] ? 0 : odds[i];
	choice = draw_by_odds(odds, actions->count, &tree->player->chance);
	node->children[choice] = add_node(tree, node);
	node->expanded++;
	return choice;
}

static uint32_t most_promising(const struct node *node, double exploration)
{
	double best = -INFINITY;
	uint32_t choice = 0;

	for (uint32_t i = 0; i < node->expanded; i++) {
		const struct node *child = node->children[i];
		double score = exploration * sqrt(log(node->visits + 1) / (child->visits + 1)) -
			       child->best;

		if (score > best) {
			best = score;
			choice = i;
		}
	}
	return choice;
}

/* Down to a new node, or to the end of the episode. A step without a choice needs no node. */
static struct node *descend(struct tree *tree, uint8_t **moves)
{
	struct node *node = tree->nodes;
	struct actions actions;
	bool is_new = false;

	while (!is_new && environment_actions(&tree->trial, &actions)) {
		uint32_t choice = 0;

		if (actions.count > 1) {
			is_new = node->expanded < actions.count;
			choice = is_new ? expand(tree, node, &actions)
					: most_promising(node, EXPLORATION * tree->trial.unit);
			node = node->children[choice];
		}
		*(*moves)++ = actions.items[choice];
		environment_step(&tree->trial, actions.items[choice]);
	}
	return node;
}

static void roll_out(struct tree *tree, const struct environment *env)
{
	uint8_t *moves = tree->moves + tree->made;
	struct node *node;

	environment_copy(&tree->trial, env);
	node = descend(tree, &moves);
	play(tree->player, &tree->trial, moves);
	for (; node; node = node->parent) {
		node->visits++;
		node->best = MIN(node->best, tree->trial.time);
	}
	if (tree->trial.time < tree->best) {
		tree->best = tree->trial.time;
		memcpy(tree->best_moves + tree->made, tree->moves + tree->made,
		       tree->length - tree->made);
	}
}

void play_searching(struct player *player, struct environment *env)
{
	struct tree *tree = NEW(struct tree);
	struct actions actions;

	tree->player = player;
	tree->length = 2 * env->dag->tasks.count;
	tree->moves = must(calloc(2, tree->length + 1));
	tree->best_moves = tree->moves + tree->length;
	tree->best = INFINITY;
	environment_init(&tree->trial, env->dag);
	for (; environment_actions(env, &actions); tree->made++) {
		uint32_t rollouts =
			MAX(FIRST_ROLLOUTS / (tree->made + 1), (uint32_t)LEAST_ROLLOUTS);

		tree->node_count = 0;
		add_node(tree, NULL);
		while (actions.count > 1 && rollouts--)
			roll_out(tree, env);
		environment_step(env, actions.count > 1 ? tree->best_moves[tree->made]
							: actions.items[0]);
	}
	environment_free(&tree->trial);
	free(tree->moves);
	free(tree);
}
