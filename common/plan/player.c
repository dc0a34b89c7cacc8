#include "common/plan/player.h"

void player_odds(const struct player *player, const struct environment *env,
		 const struct actions *actions, float *odds)
{
	struct observation seen;

	if (player->policy) {
		observe(env, actions, &seen);
		policy_odds(player->policy, &seen, odds);
		return;
	}
	for (uint32_t i = 0; i < actions->count; i++)
		odds[i] = 1;
}

uint32_t choose_by_odds(struct player *player, const struct environment *env,
			const struct actions *actions)
{
	float odds[MOST_ACTIONS];

	player_odds(player, env, actions, odds);
	return draw_by_odds(odds, actions->count, &player->chance);
}

static double duration_in(const struct environment *env, uint32_t slot)
{
	return env->dag->tasks.items[environment_task(env, slot)].duration;
}

/* Waits if the shortest does not fit, even if another would. */
uint32_t choose_shortest(UNUSED struct player *player, const struct environment *env,
			 const struct actions *actions)
{
	uint32_t shortest = 0, choice = 0;

	for (uint32_t slot = 1; slot < environment_slots(env); slot++)
		if (duration_in(env, slot) < duration_in(env, shortest))
			shortest = slot;
	while (choice + 1 < actions->count && actions->items[choice] != shortest)
		choice++;
	return choice;
}

static uint32_t count_starts(const struct actions *actions)
{
	return actions->count - (actions->items[actions->count - 1] == WAIT);
}

static uint32_t best_aligned(const struct environment *env, const struct actions *actions,
			     double cost_of_time)
{
	double best = -INFINITY;
	uint32_t choice = 0;

	for (uint32_t i = 0; i < count_starts(actions); i++) {
		uint32_t slot = actions->items[i];
		double score = environment_alignment(env, environment_task(env, slot)) -
			       cost_of_time * duration_in(env, slot);

		if (score > best) {
			best = score;
			choice = i;
		}
	}
	return choice;
}

uint32_t choose_aligned(UNUSED struct player *player, const struct environment *env,
			const struct actions *actions)
{
	return best_aligned(env, actions, 0);
}

/* The mean duration counts against a task as much as the mean alignment counts for it. */
uint32_t choose_aligned_and_short(UNUSED struct player *player, const struct environment *env,
				  const struct actions *actions)
{
	double alignment = 0, duration = 0;

	for (uint32_t i = 0; i < count_starts(actions); i++) {
		alignment += environment_alignment(env, environment_task(env, actions->items[i]));
		duration += duration_in(env, actions->items[i]);
	}
	return best_aligned(env, actions, duration > 0 ? alignment / duration : 0);
}

void play(struct player *player, struct environment *env, uint8_t *moves)
{
	struct actions actions;

	while (environment_actions(env, &actions)) {
		uint8_t action =
			actions.items[actions.count > 1 ? player->choose(player, env, &actions)
							: 0];

		if (moves)
			*moves++ = action;
		environment_step(env, action);
	}
}
