#include "common/plan/model.h"

#include <jansson.h>

#include "common/plan/dag_file.h"

const char *const learner_names[LEARNER_COUNT] = { "actor-critic", "ppo", "graph" };

/* The build turns each file in weights/ into a list of its bytes. */
static const uint8_t shipped_actor_critic[] = {
#include "actor-critic.bytes"
};
static const uint8_t shipped_ppo[] = {
#include "ppo.bytes"
};
static const uint8_t shipped_graph[] = {
#include "graph.bytes"
};

enum learner learner_find(const char *name)
{
	enum learner learner = 0;

	while (learner < LEARNER_COUNT && strcmp(name, learner_names[learner]) != 0)
		learner++;
	return learner;
}

static void add_network(struct model *model, struct network *to, struct network network)
{
	*to = network;
	to->first_weight = model->size;
	model->size = network_end(to);
}

static void lay_out(struct model *model, enum learner learner)
{
	uint32_t embedding = learner == LEARNER_GRAPH ? EMBEDDING : 0;
	uint32_t state = STATE_FEATURES + embedding, action = ACTION_FEATURES + embedding;

	_Static_assert(STATE_FEATURES + ACTION_FEATURES + 2 * EMBEDDING <= NETWORK_MOST_WIDTH, "");
	*model = (struct model){ .learner = learner };
	add_network(model, &model->actor,
		    (struct network){ .layers = 3, .widths = { state + action, 32, 16, 1 } });
	add_network(model, &model->critic,
		    (struct network){ .layers = 3, .widths = { state, 16, 16, 1 } });
	if (embedding) {
		add_network(model, &model->message,
			    (struct network){ 0, 2, { EMBEDDING, 16, EMBEDDING }, true });
		add_network(model, &model->node,
			    (struct network){
				    0, 2, { EMBEDDING + TASK_FEATURES, 16, EMBEDDING }, true });
	}
	model->weights = must(calloc(model->size, sizeof(*model->weights)));
}

void model_init(struct model *model, enum learner learner, struct chance *chance)
{
	lay_out(model, learner);
	network_randomise(&model->actor, model->weights, chance);
	network_randomise(&model->critic, model->weights, chance);
	network_randomise(&model->message, model->weights, chance);
	network_randomise(&model->node, model->weights, chance);
}

void model_init_shipped(struct model *model, enum learner learner)
{
	static const bytes_t files[LEARNER_COUNT] = {
		{ shipped_actor_critic, sizeof(shipped_actor_critic) },
		{ shipped_ppo, sizeof(shipped_ppo) },
		{ shipped_graph, sizeof(shipped_graph) },
	};
	int err = model_read(model, files[learner], NULL);

	INVARIANT(!err);
}

void model_free(struct model *model)
{
	free(model->weights);
	*model = (struct model){ 0 };
}

static int take_weights(struct model *model, json_t *json, struct error *error)
{
	const char *name = json_string_value(json_object_get(json, "method"));
	json_t *weights = json_object_get(json, "weights");

	if (!name || learner_find(name) == LEARNER_COUNT)
		return error_set(error, -EINVAL, "\"method\" must be actor-critic, ppo or graph");
	lay_out(model, learner_find(name));
	if (json_array_size(weights) != model->size)
		return error_set(error, -EINVAL, "%s has %u weights, not %zu", name, model->size,
				 json_array_size(weights));
	for (uint32_t i = 0; i < model->size; i++) {
		json_t *weight = json_array_get(weights, i);

		if (!json_is_number(weight) || fabs(json_number_value(weight)) > 1e6)
			return error_set(error, -EINVAL, "weight %u is no number from -1e6 to 1e6",
					 i);
		model->weights[i] = (float)json_number_value(weight);
	}
	return 0;
}

int model_read(struct model *model, bytes_t text, struct error *error)
{
	json_error_t fault;
	json_t *json;
	int err;

	*model = (struct model){ 0 };
	text = without_byte_order_mark(text);
	json = json_loadb((const char *)text.data, text.length, 0, &fault);
	if (!json)
		return error_set(error, -EINVAL, "line %d: malformed JSON: %s", fault.line,
				 fault.text);
	err = take_weights(model, json, error);
	if (err)
		model_free(model);
	json_decref(json);
	return err;
}

void model_write(FILE *out, const struct model *model, const char *command)
{
	fprintf(out, "{\"method\": \"%s\",\n\"command\": \"%s\",\n\"weights\": [",
		learner_names[model->learner], command);
	for (uint32_t i = 0; i < model->size; i++)
		fprintf(out, "%s%s%.4f", i ? "," : "", i % 12 ? "" : "\n", model->weights[i]);
	fputs("\n]}\n", out);
}
