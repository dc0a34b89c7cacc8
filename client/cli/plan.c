/* `tenure plan`: the planners, on files of DAGs. None of it needs a cluster. */
#include <libgen.h>
#include <time.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/output.h"
#include "common/base/file.h"
#include "common/plan/dag_file.h"
#include "common/plan/gantt.h"
#include "common/plan/generator.h"
#include "common/plan/plan.h"
#include "common/plan/planners.h"
#include "common/plan/training.h"

#define MOST_FILE_BYTES MIB(256)

enum {
	MOST_GENERATED_TASKS = 1000000,
	MOST_CHILDREN = 100,
	MILLION = 1000000,
};

static int read_seed(const struct invocation *call, int *seed)
{
	*seed = 1;
	return read_number("--seed", call->flags[FLAG_SEED], 0, INT_MAX, seed);
}

static int read_fraction(const char *what, const char *text, double least, double *number)
{
	const double most = 1000;
	char *end;

	if (!text)
		return 0;
	*number = strtod(text, &end);
	if (end == text || *end || !(*number >= least && *number <= most))
		return fail_usage("%s must be a number from %g to %g, not '%s'", what, least, most,
				  text);
	return 0;
}

/* What the flags leave open is drawn anew for each DAG. */
static int read_shape(const struct invocation *call, struct chance *chance, struct shape *shape)
{
	const char *kind = call->flags[FLAG_DISTRIBUTION];
	bool mixed = kind && strcmp(kind, "mixed") == 0;
	int tasks = 30, max_out;

	if (kind && !mixed && strcmp(kind, "uniform") != 0)
		return fail_usage("--distribution must be uniform or mixed, not '%s'", kind);
	if (read_number("--tasks", call->flags[FLAG_TASKS], 1, MOST_GENERATED_TASKS, &tasks))
		return EXIT_USAGE;
	*shape = shape_draw(tasks, mixed ? DISTRIBUTION_MIXED : DISTRIBUTION_UNIFORM, chance);
	max_out = (int)shape->max_out;
	if (read_number("--max-out", call->flags[FLAG_MAX_OUT], 1, MOST_CHILDREN, &max_out) ||
	    read_fraction("--alpha", call->flags[FLAG_ALPHA], 0.001, &shape->alpha) ||
	    read_fraction("--beta", call->flags[FLAG_BETA], 0, &shape->beta))
		return EXIT_USAGE;
	shape->max_out = max_out;
	return 0;
}

int plan_generate(struct invocation *call)
{
	struct chance chance;
	int count = 1, seed;

	if (read_seed(call, &seed) ||
	    read_number("--dags", call->flags[FLAG_DAGS], 1, INT_MAX, &count))
		return EXIT_USAGE;
	chance.state = seed;
	while (count-- && !ferror(stdout)) {
		struct shape shape;
		struct dag dag;

		if (read_shape(call, &chance, &shape))
			return EXIT_USAGE;
		dag_generate(&dag, &shape, &chance);
		dag_write(stdout, &dag);
		dag_free(&dag);
	}
	return 0;
}

/* Output is gathered in memory, so that a file is replaced whole or not at all. */
struct draft {
	FILE *stream;
	char *data;
	size_t size;
};

static FILE *draft_open(struct draft *draft)
{
	draft->stream = must(open_memstream(&draft->data, &draft->size));
	return draft->stream;
}

static int draft_save(struct draft *draft, const char *path)
{
	int err = fclose(draft->stream) ? -ENOMEM : file_save(path, draft->data, draft->size);

	free(draft->data);
	return err ? fail("cannot write '%s': %s", path, strerror(-err)) : 0;
}

/* So that a mistyped path does not cost a whole training. */
static int check_writable(const char *path)
{
	char *copy = must(strdup(path));
	bool can = strcmp(path, "-") == 0 || !access(path, W_OK) || !access(dirname(copy), W_OK);
	int status = can ? 0 : fail("cannot write '%s': %s", path, strerror(errno));

	free(copy);
	return status;
}

static void count_episode(void *progress)
{
	progress_step(progress, 0);
}

int plan_train(struct invocation *call)
{
	const char *name = call->operands[0], *path = call->operands[1];
	int episodes = 100000, seed, status;
	struct progress progress;
	struct model model;
	struct draft draft;
	char command[128];

	if (learner_find(name) == LEARNER_COUNT)
		return fail_usage("only actor-critic, ppo and graph can be trained, not '%s'",
				  name);
	if (read_seed(call, &seed) ||
	    read_number("--episodes", call->flags[FLAG_EPISODES], 0, INT_MAX, &episodes))
		return EXIT_USAGE;
	if (check_writable(path))
		return EXIT_FAILURE;
	progress_start(&progress);
	progress.total = episodes;
	train(&model, learner_find(name), seed, episodes, count_episode, &progress);
	progress_wipe();
	snprintf(command, sizeof(command), "tenure plan train %s %s.json --seed %d --episodes %d",
		 name, name, seed, episodes);
	model_write(draft_open(&draft), &model, command);
	status = draft_save(&draft, path);
	model_free(&model);
	return status;
}

static int read_input(const char *path, struct builder *text)
{
	struct error error;
	int err = file_read(strcmp(path, "-") ? path : "/dev/stdin", MOST_FILE_BYTES, text, &error);

	if (err == -EFBIG)
		return fail("%s has more than %s", path, format_size(MOST_FILE_BYTES).text);
	return err ? fail("%s", error.text) : 0;
}

static int load_dags(const char *path, struct dag_file *file)
{
	struct builder text = { 0 };
	struct error error;
	int status = read_input(path, &text);

	if (!status && dag_file_read(file, builder_bytes(&text), &error))
		status = fail("%s: %s", path, error.text);
	builder_free(&text);
	return status;
}

struct solver {
	const struct planner *method;
	struct model model; /* without weights if the method needs none */
	int seed;
	uint64_t budget;
};

static int load_weights(struct solver *solver, const char *path)
{
	const struct planner *method = solver->method;
	struct builder text = { 0 };
	struct error error;
	int status;

	if (method->learner == LEARNER_COUNT)
		return fail_usage("the method %s has no weights", method->name);
	status = read_input(path, &text);
	if (!status && model_read(&solver->model, builder_bytes(&text), &error))
		status = fail("%s: %s", path, error.text);
	/* Any policy can guide a search. */
	if (!status && !method->searches_tree && solver->model.learner != method->learner)
		status = fail("%s has weights for %s, not for %s", path,
			      learner_names[solver->model.learner], method->name);
	builder_free(&text);
	return status;
}

/* The model is to be freed in any case. */
static int solver_init(struct solver *solver, const struct invocation *call, const char *name)
{
	const char *budget = call->flags[FLAG_BUDGET];
	int millions = PLAN_DEFAULT_BUDGET / MILLION;

	*solver = (struct solver){ .method = planner_find(name) };
	if (!solver->method)
		return fail_usage("unknown method '%s'; `tenure plan solve --help` lists them",
				  name);
	if (budget && call->flags[FLAG_METHOD] && solver->method->choose)
		return fail_usage("only the default method has a budget");
	if (read_seed(call, &solver->seed) ||
	    read_number("--budget", budget, 0, MILLION, &millions))
		return EXIT_USAGE;
	solver->budget = (uint64_t)millions * MILLION;
	if (call->flags[FLAG_WEIGHTS])
		return load_weights(solver, call->flags[FLAG_WEIGHTS]);
	if (solver->method->learner != LEARNER_COUNT)
		model_init_shipped(&solver->model, solver->method->learner);
	return 0;
}

/* Says so if a DAG is too large for the method. */
static bool can_solve(const struct solver *solver, const char *path, const struct dag_file *file)
{
	FOR_EACH(filed, *file)
		if (solver->method->searches_tree &&
		    filed->dag.tasks.count > TREE_SEARCH_MOST_TASKS) {
			notice("%s: line %u: %s takes at most %d tasks, not %u", path, filed->line,
			       solver->method->name, TREE_SEARCH_MOST_TASKS,
			       filed->dag.tasks.count);
			return false;
		}
	return true;
}

/* For free(). Each DAG of a file draws other numbers, so that their luck evens out. */
static double *solve(const struct solver *solver, const struct dag_file *file, uint32_t index)
{
	const struct dag *dag = &file->items[index].dag;
	double *start = PER_TASK(dag, double);

	planner_solve(solver->method, solver->model.weights ? &solver->model : NULL, dag,
		      mix64((uint64_t)solver->seed << 32 | index), solver->budget, start);
	return start;
}

static int draw_chart(const char *path, const struct solver *solver, const struct filed_dag *filed,
		      const double *start)
{
	struct gantt_labels labels = { .tasks = (const char *const *)filed->names };
	struct draft draft;
	char title[64];

	snprintf(title, sizeof(title), "Planned by the %s method", solver->method->name);
	labels.title = title;
	gantt_draw(draft_open(&draft), &filed->dag, start, &labels);
	return draft_save(&draft, path);
}

int plan_solve(struct invocation *call)
{
	const char *name = call->flags[FLAG_METHOD], *chart = call->flags[FLAG_CHART];
	struct dag_file file = { 0 };
	struct solver solver;
	int status = solver_init(&solver, call, name ? name : planners->name);

	if (!status)
		status = load_dags(call->operands[0], &file);
	if (!status && !can_solve(&solver, call->operands[0], &file))
		status = EXIT_FAILURE;
	for (uint32_t i = 0; !status && i < file.count && !ferror(stdout); i++) {
		double *start = solve(&solver, &file, i);

		if (chart && i == 0)
			status = draw_chart(chart, &solver, &file.items[i], start);
		if (!status)
			plan_write(stdout, &file.items[i].dag, start);
		free(start);
	}
	dag_file_free(&file);
	model_free(&solver.model);
	return status;
}

static json_t *measure(const struct solver *solver, const struct dag_file *file,
		       struct progress *progress)
{
	clock_t began = clock();
	double sum = 0;

	for (uint32_t i = 0; i < file->count; i++) {
		double *start = solve(solver, file, i);

		sum += dag_makespan(&file->items[i].dag, start);
		free(start);
		progress_step(progress, 0);
	}
	return must(json_pack("{ss sf sf}", "method", solver->method->name, "makespan",
			      sum / file->count, "cpu_ms",
			      1e3 * (double)(clock() - began) / CLOCKS_PER_SEC / file->count));
}

static int measure_methods(const struct invocation *call, const char *path,
			   const struct dag_file *file, json_t *rows)
{
	const char *only = call->flags[FLAG_METHOD];
	size_t count = 1;
	struct progress progress;
	int status = 0;

	while (!only && planners[count].name)
		count++;
	progress_start(&progress);
	progress.total = count * file->count;
	for (size_t i = 0; !status && i < count; i++) {
		struct solver solver;

		status = solver_init(&solver, call, only ? only : planners[i].name);
		if (!status && can_solve(&solver, path, file))
			json_array_append_new(rows, measure(&solver, file, &progress));
		else if (!status && only)
			status = EXIT_FAILURE;
		model_free(&solver.model);
	}
	progress_wipe();
	return status;
}

static void print_comparison(const char *path, uint32_t dags, double bound, const json_t *rows)
{
	size_t index;
	json_t *row;

	print_name(path);
	printf(": %u DAGs, mean lower bound %.2f\n%-14s %10s %12s %10s\n", dags, bound, "method",
	       "makespan", "over bound", "ms per DAG");
	json_array_foreach(rows, index, row) {
		double makespan = json_real_value(member(row, "makespan"));

		printf("%-14s %10.2f %11.1f%% %10.2f\n", member_text(row, "method"), makespan,
		       bound > 0 ? 100 * (makespan / bound - 1) : 0,
		       json_real_value(member(row, "cpu_ms")));
	}
}

static int compare_on(const struct invocation *call, const char *path, json_t *report)
{
	json_t *rows = must(json_array());
	struct dag_file file = { 0 };
	int status = load_dags(path, &file);
	double bound = 0;

	if (!status)
		status = measure_methods(call, path, &file, rows);
	if (!status) {
		FOR_EACH(filed, file)
			bound += dag_lower_bound(&filed->dag) / file.count;
		json_array_append_new(report, json_pack("{so si sf sO}", "file", name_to_json(path),
							"dags", (int)file.count, "lower_bound",
							bound, "methods", rows));
	}
	if (!status && !call->flags[FLAG_JSON])
		print_comparison(path, file.count, bound, rows);
	dag_file_free(&file);
	json_decref(rows);
	return status;
}

int plan_compare(struct invocation *call)
{
	json_t *report;
	int status = 0;

	if (call->flags[FLAG_WEIGHTS] && !call->flags[FLAG_METHOD])
		return fail_usage("--weights needs --method");
	report = must(json_array());
	for (char **path = call->operands; !status && *path; path++)
		status = compare_on(call, *path, report);
	if (!status && call->flags[FLAG_JSON])
		print_json(report);
	json_decref(report);
	return status;
}
