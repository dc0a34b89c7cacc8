/* Ways to choose the next action in the environment. */
#pragma once

#include "common/plan/policy.h"

struct player;
/* Returns an index into the actions, of which there are at least two. */
typedef uint32_t choose_fn(struct player *player, const struct environment *env,
			   const struct actions *actions);

struct player {
	choose_fn *choose;
	const struct policy *policy; /* or NULL, for which all actions are equally likely */
	struct chance chance;
};

choose_fn choose_by_odds, choose_shortest, choose_aligned, choose_aligned_and_short;

void player_odds(const struct player *player, const struct environment *env,
		 const struct actions *actions, float *odds);
/* Plays to the end. If `moves` is not NULL, it gets the actions, two for each task at most. */
void play(struct player *player, struct environment *env, uint8_t *moves);
/* Plays to the end, choosing each action by Monte Carlo tree search with the player's rollouts. */
void play_searching(struct player *player, struct environment *env);
