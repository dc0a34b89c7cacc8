/* Small fully connected networks, whose weights are a stretch of the caller's array. */
#pragma once

#include "common/plan/chance.h"

enum {
	NETWORK_MOST_LAYERS = 3,
	NETWORK_MOST_WIDTH = 40,
};

/* Each layer but the last is squashed by x / (1 + |x|). */
struct network {
	uint32_t first_weight;
	uint32_t layers, widths[NETWORK_MOST_LAYERS + 1]; /* of the input, then of each layer */
	bool squashes_output;
};

/* The input, and each layer's output. The caller fills in values[0]. */
struct trace {
	float values[NETWORK_MOST_LAYERS + 1][NETWORK_MOST_WIDTH];
};

/* Where the next network's weights may begin. */
uint32_t network_end(const struct network *network);
void network_randomise(const struct network *network, float *weights, struct chance *chance);

/* Returns the output, which is in the trace. */
const float *network_forward(const struct network *network, const float *weights,
			     struct trace *trace);
/*
 * Takes the gradient of a loss with respect to the output, and adds to `gradient`, which is laid
 * out as the weights are. Gives the gradient with respect to the input too, unless that is NULL.
 */
void network_backward(const struct network *network, const float *weights,
		      const struct trace *trace, const float *of_output, float *gradient,
		      float *of_input);
