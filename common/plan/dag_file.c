#include "common/plan/dag_file.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>

bytes_t without_byte_order_mark(bytes_t text)
{
	if (bytes_starts_with(text, bytes_of_string("\xef\xbb\xbf")))
		return bytes_of(text.data + 3, text.length - 3);
	return text.length ? text : bytes_of_string("");
}

/* What is no number becomes one that dag_seal refuses. */
static double number_of(const json_t *json)
{
	return json_is_number(json) ? json_number_value(json) : NAN;
}

static int read_sparse_demand(struct dag *dag, json_t *demand, struct error *error)
{
	const char *key;
	json_t *amount;

	json_object_foreach(demand, key, amount) {
		char *end;
		unsigned long resource = strtoul(key, &end, 10);

		if (!isdigit((uint8_t)*key) || *end || resource >= dag->resources.count)
			return error_set(error, -EINVAL,
					 "task %u needs \"%s\", which is no resource's number",
					 dag->tasks.count - 1, key);
		dag_add_demand(dag, resource, number_of(amount));
	}
	return 0;
}

static int read_task(struct dag *dag, json_t *task, struct error *error)
{
	json_t *demand = json_object_get(task, "demand");
	uint32_t t = dag_add_task(dag, number_of(json_object_get(task, "duration")));

	if (json_is_object(demand))
		return read_sparse_demand(dag, demand, error);
	if (!json_is_array(demand) || json_array_size(demand) != dag->resources.count)
		return error_set(
			error, -EINVAL,
			"the \"demand\" of task %u must have a number for each of the %u resources",
			t, dag->resources.count);
	for (uint32_t r = 0; r < dag->resources.count; r++)
		dag_add_demand(dag, r, number_of(json_array_get(demand, r)));
	return 0;
}

static bool is_index(double number)
{
	return number >= 0 && number <= UINT32_MAX && number == floor(number);
}

static int read_edge(struct dag *dag, const json_t *edge, struct error *error)
{
	double parent = number_of(json_array_get(edge, 0)),
	       child = number_of(json_array_get(edge, 1));

	if (json_array_size(edge) != 2 || !is_index(parent) || !is_index(child))
		return error_set(error, -EINVAL, "edge %u must be a pair of task numbers",
				 dag->edges.count);
	dag_add_edge(dag, (uint32_t)parent, (uint32_t)child);
	return 0;
}

static int read_dag(struct filed_dag *filed, json_t *json, struct error *error)
{
	json_t *capacity = json_object_get(json, "capacity"),
	       *tasks = json_object_get(json, "tasks");
	json_t *edges = json_object_get(json, "edges");
	struct dag *dag = &filed->dag;
	int err = 0;

	if (!json_is_array(capacity) || !json_is_array(tasks) || !json_is_array(edges))
		return error_set(
			error, -EINVAL,
			"a DAG is an object with the arrays \"capacity\", \"tasks\" and \"edges\"");
	filed->names = must(calloc(json_array_size(tasks) + 1, sizeof(*filed->names)));
	for (size_t i = 0; i < json_array_size(capacity); i++)
		dag_add_resource(dag, number_of(json_array_get(capacity, i)));
	for (size_t i = 0; !err && i < json_array_size(tasks); i++) {
		json_t *task = json_array_get(tasks, i);
		const char *name = json_string_value(json_object_get(task, "name"));

		filed->names[i] = name ? must(strdup(name)) : NULL;
		err = read_task(dag, task, error);
	}
	for (size_t i = 0; !err && i < json_array_size(edges); i++)
		err = read_edge(dag, json_array_get(edges, i), error);
	return err ? err : dag_seal(dag, error);
}

struct cursor {
	const char *at, *end;
	uint32_t line;
};

/* Passes `length` bytes, and the white space behind them. */
static void advance(struct cursor *cursor, size_t length)
{
	for (const char *least = cursor->at + length;
	     cursor->at < least || (cursor->at < cursor->end && isspace((uint8_t)*cursor->at));)
		cursor->line += *cursor->at++ == '\n';
}

static int read_next(struct dag_file *file, struct cursor *cursor, struct error *error)
{
	const size_t flags =
		JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES;
	uint32_t line = cursor->line;
	struct error cause;
	json_error_t fault;
	json_t *json = json_loadb(cursor->at, cursor->end - cursor->at, flags, &fault);
	int err;

	/* A line that is cut short shows only on the next, so both are named. */
	if (!json && fault.line > 1)
		return error_set(error, -EINVAL, "line %u: malformed JSON from here to line %u: %s",
				 line, line + fault.line - 1, fault.text);
	if (!json)
		return error_set(error, -EINVAL, "line %u: malformed JSON: %s", line, fault.text);
	advance(cursor, fault.position);
	APPEND(*file, (struct filed_dag){ .line = line });
	err = read_dag(&file->items[file->count - 1], json, &cause);
	json_decref(json);
	return err ? error_set(error, err, "line %u: %s", line, cause.text) : 0;
}

int dag_file_read(struct dag_file *file, bytes_t text, struct error *error)
{
	bytes_t rest = without_byte_order_mark(text);
	struct cursor cursor = { (const char *)rest.data, (const char *)rest.data + rest.length,
				 1 };
	int err = 0;

	*file = (struct dag_file){ 0 };
	advance(&cursor, 0);
	if (cursor.at == cursor.end)
		return error_set(error, -EINVAL, "line 1: there is no DAG");
	while (!err && cursor.at < cursor.end)
		err = read_next(file, &cursor, error);
	return err;
}

void dag_file_free(struct dag_file *file)
{
	FOR_EACH(filed, *file) {
		for (uint32_t t = 0; t < filed->dag.tasks.count; t++)
			free(filed->names[t]);
		free(filed->names);
		dag_free(&filed->dag);
	}
	free(file->items);
}

/* Short if that is exact. */
static void write_number(FILE *out, const char *before, double number)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", number);
	if (strtod(text, NULL) != number)
		snprintf(text, sizeof(text), "%.17g", number);
	fprintf(out, "%s%s", before, text);
}

static void write_task(FILE *out, const struct dag *dag, const struct dag_task *task)
{
	write_number(out, "{\"duration\":", task->duration);
	fputs(",\"demand\":[", out);
	for (uint32_t r = 0, next = 0; r < dag->resources.count; r++) {
		bool needs = next < task->demands.count && task->demands.items[next].resource == r;

		write_number(out, r ? "," : "", needs ? task->demands.items[next++].amount : 0);
	}
	fputs("]}", out);
}

void dag_write(FILE *out, const struct dag *dag)
{
	fputs("{\"capacity\":[", out);
	for (uint32_t r = 0; r < dag->resources.count; r++)
		write_number(out, r ? "," : "", dag->resources.items[r].capacity);
	fputs("],\"tasks\":[", out);
	for (uint32_t t = 0; t < dag->tasks.count; t++) {
		fputs(t ? "," : "", out);
		write_task(out, dag, &dag->tasks.items[t]);
	}
	fputs("],\"edges\":[", out);
	FOR_EACH(edge, dag->edges)
		fprintf(out, "%s[%u,%u]", edge == dag->edges.items ? "" : ",", edge->parent,
			edge->child);
	fputs("]}\n", out);
}

void plan_write(FILE *out, const struct dag *dag, const double *start)
{
	fputs("{\"start\":[", out);
	for (uint32_t t = 0; t < dag->tasks.count; t++)
		write_number(out, t ? "," : "", start[t]);
	fputs("]}\n", out);
}
