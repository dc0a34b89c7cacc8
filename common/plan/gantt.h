/* A plan as a picture. */
#pragma once

#include <stdio.h>

#include "common/plan/dag.h"

/* Any may be NULL, and so may any name: numbers stand in. Whatever they hold is drawn as text. */
struct gantt_labels {
	const char *title;
	const char *time_unit;
	const char *const *tasks, *const *resources;
};

/* Writes an SVG document: the tasks as bars, and under them the use of the busiest resources. */
void gantt_draw(FILE *out, const struct dag *dag, const double *start,
		const struct gantt_labels *labels);
