#include "common/plan/policy.h"

#define CRITIC_WEIGHT 0.5F

struct embedding {
	struct trace node, message; /* their outputs: the embedding, and what parents hear of it */
	float of_node[EMBEDDING], of_message[EMBEDDING]; /* gradients of those */
};

static void add_embedding(float *to, const float *from, float scale)
{
	for (int i = 0; i < EMBEDDING; i++)
		to[i] += scale * from[i];
}

static const float *embedding_of(const struct policy *policy, uint32_t task)
{
	return policy->embeddings[task].node.values[policy->model->node.layers];
}

void policy_init(struct policy *policy, const struct model *model, const struct environment *env)
{
	const struct dag *dag = env->dag;

	*policy = (struct policy){ .model = model, .dag = dag };
	if (model->learner != LEARNER_GRAPH)
		return;
	policy->embeddings = PER_TASK(dag, struct embedding);
	for (uint32_t i = dag->tasks.count; i--;) {
		struct embedding *own = &policy->embeddings[dag->order[i]];

		FOR_EACH(child, dag->tasks.items[dag->order[i]].children)
			add_embedding(
				own->node.values[0],
				policy->embeddings[*child].message.values[model->message.layers],
				1);
		observe_task(env, dag->order[i], own->node.values[0] + EMBEDDING);
		add_embedding(own->message.values[0],
			      network_forward(&model->node, model->weights, &own->node), 1);
		network_forward(&model->message, model->weights, &own->message);
	}
}

/* Parents first, so that each task has heard from all that depend on it. */
static void embed_backward(struct policy *policy, float *gradient)
{
	const struct model *model = policy->model;
	const struct dag *dag = policy->dag;

	for (uint32_t i = 0; i < dag->tasks.count; i++) {
		struct embedding *own = &policy->embeddings[dag->order[i]];
		float of_input[NETWORK_MOST_WIDTH];

		network_backward(&model->message, model->weights, &own->message, own->of_message,
				 gradient, of_input);
		add_embedding(own->of_node, of_input, 1);
		network_backward(&model->node, model->weights, &own->node, own->of_node, gradient,
				 of_input);
		FOR_EACH(child, dag->tasks.items[dag->order[i]].children)
			add_embedding(policy->embeddings[*child].of_message, of_input, 1);
		memset(own->of_node, 0, sizeof(own->of_node));
		memset(own->of_message, 0, sizeof(own->of_message));
	}
}

void policy_free(struct policy *policy)
{
	free(policy->embeddings);
}

/* The actor's input is the critic's, then the action's features, then its task's embedding. */
static void fill_state(const struct policy *policy, const struct observation *seen, float *input)
{
	memset(input, 0, NETWORK_MOST_WIDTH * sizeof(*input));
	memcpy(input, seen->state, sizeof(seen->state));
	for (uint32_t slot = 0; policy->embeddings && slot < seen->slot_count; slot++)
		add_embedding(input + STATE_FEATURES, embedding_of(policy, seen->tasks[slot]),
			      1.0F / seen->slot_count);
}

static void run_actor(const struct policy *policy, const struct observation *seen,
		      struct trace *traces, float *odds)
{
	const struct model *model = policy->model;
	float state[NETWORK_MOST_WIDTH], best = -INFINITY, sum = 0;

	fill_state(policy, seen, state);
	for (uint32_t i = 0; i < seen->actions.count; i++) {
		float *action = traces[i].values[0] + model->critic.widths[0];
		uint32_t slot = seen->actions.items[i];

		memcpy(traces[i].values[0], state, sizeof(state));
		memcpy(action, seen->of_action[i], sizeof(seen->of_action[i]));
		if (policy->embeddings && slot != WAIT)
			add_embedding(action + ACTION_FEATURES,
				      embedding_of(policy, seen->tasks[slot]), 1);
		odds[i] = *network_forward(&model->actor, model->weights, &traces[i]);
		best = MAX(best, odds[i]);
	}
	/* No odds are 0, so that each has a logarithm and a search can still try it. */
	for (uint32_t i = 0; i < seen->actions.count; i++) {
		odds[i] = expf(MAX(odds[i] - best, -30));
		sum += odds[i];
	}
	for (uint32_t i = 0; i < seen->actions.count; i++)
		odds[i] /= sum;
}

void policy_odds(const struct policy *policy, const struct observation *seen, float *odds)
{
	struct trace traces[MOST_ACTIONS];

	run_actor(policy, seen, traces, odds);
}

/* The critic has only to learn the time beyond the lower bound, in this unit. */
static float critic_unit(const struct observation *seen)
{
	return 1 + seen->bound / 4;
}

static float run_critic(const struct policy *policy, const struct observation *seen,
			struct trace *trace)
{
	fill_state(policy, seen, trace->values[0]);
	return -seen->bound - critic_unit(seen) * *network_forward(&policy->model->critic,
								   policy->model->weights, trace);
}

float policy_worth(const struct policy *policy, const struct observation *seen)
{
	struct trace trace;

	return run_critic(policy, seen, &trace);
}

/* Through the actor or the critic, and on to the embeddings that were in its input. */
static void backward(struct policy *policy, const struct network *network,
		     const struct observation *seen, uint32_t slot, const struct trace *trace,
		     float of_output, float *gradient)
{
	float of_input[NETWORK_MOST_WIDTH];

	network_backward(network, policy->model->weights, trace, &of_output, gradient,
			 policy->embeddings ? of_input : NULL);
	if (!policy->embeddings)
		return;
	for (uint32_t i = 0; i < seen->slot_count; i++)
		add_embedding(policy->embeddings[seen->tasks[i]].of_node, of_input + STATE_FEATURES,
			      1.0F / seen->slot_count);
	if (slot != WAIT)
		add_embedding(policy->embeddings[seen->tasks[slot]].of_node,
			      of_input + network->widths[0] - EMBEDDING, 1);
}

static double critic_loss(struct policy *policy, const struct decision *decision, float *gradient)
{
	const struct observation *seen = &decision->seen;
	struct trace trace;
	float miss = (decision->worth - run_critic(policy, seen, &trace)) / critic_unit(seen);

	backward(policy, &policy->model->critic, seen, WAIT, &trace, 2 * CRITIC_WEIGHT * miss,
		 gradient);
	return CRITIC_WEIGHT * miss * miss;
}

/* What the choice gains at its present odds. `slope` is by their logarithm. */
static float gain_of(const struct decision *decision, float odds, float clip, float *slope)
{
	float advantage = decision->advantage, ratio = odds / decision->odds;
	float most = advantage * (advantage > 0 ? 1 + clip : 1 - clip);

	if (clip == 0) {
		*slope = advantage;
		return advantage * logf(odds);
	}
	*slope = advantage * ratio < most ? advantage * ratio : 0;
	return MIN(advantage * ratio, most);
}

static double actor_loss(struct policy *policy, const struct decision *decision,
			 struct objective objective, float *gradient)
{
	const struct observation *seen = &decision->seen;
	struct trace traces[MOST_ACTIONS];
	float odds[MOST_ACTIONS] = { 0 }, logs[MOST_ACTIONS], entropy = 0, slope, gain;
	uint32_t count = seen->actions.count;

	run_actor(policy, seen, traces, odds);
	gain = gain_of(decision, odds[decision->choice], objective.clip, &slope);
	for (uint32_t i = 0; i < count; i++) {
		logs[i] = logf(odds[i]);
		entropy -= odds[i] * logs[i];
	}
	for (uint32_t i = 0; i < count; i++) {
		float of_score = slope * (odds[i] - (i == decision->choice)) +
				 objective.entropy_bonus * odds[i] * (logs[i] + entropy);

		backward(policy, &policy->model->actor, seen, seen->actions.items[i], &traces[i],
			 of_score, gradient);
	}
	return -gain - objective.entropy_bonus * entropy;
}

double policy_loss(struct policy *policy, const struct decision *decisions, uint32_t count,
		   struct objective objective, float *gradient)
{
	double loss = 0;

	for (uint32_t i = 0; i < count; i++) {
		loss += actor_loss(policy, &decisions[i], objective, gradient);
		loss += critic_loss(policy, &decisions[i], gradient);
	}
	if (policy->embeddings)
		embed_backward(policy, gradient);
	return loss;
}

uint32_t draw_by_odds(const float *odds, uint32_t count, struct chance *chance)
{
	double sum = 0, point;
	uint32_t drawn = 0;

	for (uint32_t i = 0; i < count; i++)
		sum += odds[i];
	point = chance_between(chance, 0, sum);
	for (uint32_t i = 0; i < count && point >= 0; i++) {
		drawn = odds[i] > 0 ? i : drawn;
		point -= odds[i];
	}
	return drawn;
}
