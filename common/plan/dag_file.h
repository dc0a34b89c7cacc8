/* DAGs and plans as JSON, usually one to a line. doc/planning.md has the format. */
#pragma once

#include <stdio.h>

#include "common/base/bytes.h"
#include "common/plan/dag.h"

struct filed_dag {
	struct dag dag; /* sealed */
	char **names;	/* of each task, or NULL where it has none */
	uint32_t line;	/* on which it begins */
};

struct dag_file {
	struct filed_dag *items;
	uint32_t count;
};

/* An error begins with "line N: ". The file is to be freed in any case. */
int dag_file_read(struct dag_file *file, bytes_t text, struct error *error);
void dag_file_free(struct dag_file *file);

void dag_write(FILE *out, const struct dag *dag);
void plan_write(FILE *out, const struct dag *dag, const double *start);

bytes_t without_byte_order_mark(bytes_t text);
