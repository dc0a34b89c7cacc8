#include "common/plan/network.h"

/* A layer's weights are a row for each input, and then the row of biases. */
static uint32_t layer_size(const struct network *network, uint32_t layer)
{
	return (network->widths[layer] + 1) * network->widths[layer + 1];
}

static bool is_squashed(const struct network *network, uint32_t layer)
{
	return layer + 1 < network->layers || network->squashes_output;
}

uint32_t network_end(const struct network *network)
{
	uint32_t end = network->first_weight;

	for (uint32_t layer = 0; layer < network->layers; layer++)
		end += layer_size(network, layer);
	return end;
}

void network_randomise(const struct network *network, float *weights, struct chance *chance)
{
	weights += network->first_weight;
	for (uint32_t layer = 0; layer < network->layers; layer++) {
		/* A small last layer starts a policy off without preferences. */
		double scale =
			(is_squashed(network, layer) ? 1.5 : 0.1) / sqrt(network->widths[layer]);

		for (uint32_t i = 0; i < layer_size(network, layer); i++)
			*weights++ = (float)(scale * chance_normal(chance));
	}
}

static void add_scaled(float *restrict to, const float *restrict from, float scale, uint32_t count)
{
	for (size_t i = 0; i < count; i++)
		to[i] += scale * from[i];
}

static float dot(const float *a, const float *b, uint32_t count)
{
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (size_t i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

const float *network_forward(const struct network *network, const float *weights,
			     struct trace *trace)
{
	weights += network->first_weight;
	for (uint32_t layer = 0; layer < network->layers; layer++) {
		uint32_t inputs = network->widths[layer], outputs = network->widths[layer + 1];
		float *out = trace->values[layer + 1];

		memcpy(out, weights + inputs * outputs, outputs * sizeof(*out));
		for (uint32_t i = 0; i < inputs; i++)
			add_scaled(out, weights + i * outputs, trace->values[layer][i], outputs);
		if (is_squashed(network, layer))
			for (size_t i = 0; i < outputs; i++)
				out[i] /= 1 + fabsf(out[i]);
		weights += layer_size(network, layer);
	}
	return trace->values[network->layers];
}

void network_backward(const struct network *network, const float *weights,
		      const struct trace *trace, const float *of_output, float *gradient,
		      float *of_input)
{
	float of_values[NETWORK_MOST_LAYERS + 1][NETWORK_MOST_WIDTH] = { 0 };
	uint32_t at = network_end(network);

	memcpy(of_values[network->layers], of_output,
	       network->widths[network->layers] * sizeof(*of_output));
	for (uint32_t layer = network->layers; layer--;) {
		uint32_t inputs = network->widths[layer], outputs = network->widths[layer + 1];
		const float *out = trace->values[layer + 1];
		float *of_out = of_values[layer + 1], *of_in = layer ? of_values[layer] : of_input;

		at -= layer_size(network, layer);
		if (is_squashed(network, layer))
			for (size_t i = 0; i < outputs; i++)
				of_out[i] *= (1 - fabsf(out[i])) * (1 - fabsf(out[i]));
		for (uint32_t i = 0; i < inputs; i++)
			add_scaled(gradient + at + i * outputs, of_out, trace->values[layer][i],
				   outputs);
		add_scaled(gradient + at + inputs * outputs, of_out, 1, outputs);
		for (uint32_t i = 0; of_in && i < inputs; i++)
			of_in[i] = dot(weights + at + i * outputs, of_out, outputs);
	}
}
