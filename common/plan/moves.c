#include "common/plan/moves.h"

#include "common/plan/gantt.h"
#include "common/plan/plan.h"

#define SWITCH_SECONDS 0.05
/* Work and rates are as OSDs report them, and a DAG's durations have a limit. */
#define MOST_SECONDS 1e9
enum {
	RATES = RESOURCE_MEMORY, /* each OSD is so many resources, of capacity 1 */
	BUDGET_PER_TASK = 300,
	/* Tasks that each take all of an OSD leave gaps, which slower ones side by side can fill.
	 */
	MOST_STRETCH = 6,
	STRETCHED_PER_PLAN = 8
};
#define GOOD_ENOUGH 1.02

static double seconds_for(const move_set_t *set, osd_id_t osd, const resources_t *work,
			  enum resource r)
{
	return MIN((double)work->of[r] / (double)MAX(set->osds.items[osd].rates.of[r], 1),
		   MOST_SECONDS);
}

/* It runs as fast as the slowest of its OSDs allows, but may be stretched to `leisure` seconds. */
static void add_work(struct dag *dag, const move_set_t *set, const resources_t *work,
		     osd_id_list_t osds, double leisure)
{
	double duration = 0;

	FOR_EACH(osd, osds)
		for (enum resource r = 0; r < (int)RATES; r++)
			duration = MAX(duration, seconds_for(set, *osd, work, r));
	duration = MAX(duration, MIN(duration * MOST_STRETCH, leisure));
	dag_add_task(dag, duration);
	FOR_EACH(osd, osds)
		for (enum resource r = 0; r < (int)RATES; r++)
			if (work->of[r])
				dag_add_demand(dag, *osd * RATES + r,
					       seconds_for(set, *osd, work, r) / duration);
}

static void add_copy(struct dag *dag, const move_set_t *set, const move_t *move, double leisure)
{
	resources_t work = { { move->objects_left, move->bytes_left,
			       move->bytes_left * move->targets.count } };
	osd_id_list_t osds = { 0 };

	APPEND(osds, move->source);
	FOR_EACH(target, move->targets)
		if (*target != move->source)
			APPEND(osds, *target);
	add_work(dag, set, &work, osds, leisure);
	free(osds.items);
}

static uint32_t first_delete(const move_t *move, const struct planned_move *planned)
{
	return planned->task + (move->targets.count ? 2 : 0);
}

static void add_move(struct dag *dag, const move_set_t *set, const move_t *move, double leisure)
{
	uint32_t copy = dag->tasks.count;

	if (move->targets.count) {
		add_copy(dag, set, move, leisure);
		dag_add_edge(dag, copy, dag_add_task(dag, SWITCH_SECONDS));
	}
	FOR_EACH(osd, move->sheds) {
		add_work(dag, set, &(resources_t){ { move->objects } }, (osd_id_list_t){ osd, 1 },
			 leisure);
		if (move->targets.count)
			dag_add_edge(dag, copy + 1, dag->tasks.count - 1);
	}
}

/* Room */

struct deletion {
	uint32_t task;
	int64_t bytes;
};

struct ledger {
	int64_t room;	  /* once `gate` is passed */
	int64_t freeable; /* by the deletions that are not spent */
	struct {
		struct deletion *items;
		uint32_t count;
	} deletions;
	uint32_t spent;
	uint32_t gate; /* a task behind all that are spent, if any is */
	bool promised; /* to some copy */
	int64_t wanted;
};

static int64_t need_of(const move_t *move)
{
	return move_footprint(move->objects_left, move->bytes_left);
}

static void take_room(struct dag *dag, struct ledger *ledger, int64_t need)
{
	while (ledger->room < need) {
		INVARIANT(ledger->deletions.items && ledger->spent < ledger->deletions.count);

		struct deletion deletion = ledger->deletions.items[ledger->spent];
		uint32_t gate = dag_add_task(dag, 0);

		dag_add_edge(dag, deletion.task, gate);
		if (ledger->spent++)
			dag_add_edge(dag, ledger->gate, gate);
		ledger->gate = gate;
		ledger->room += deletion.bytes;
		ledger->freeable -= deletion.bytes;
	}
	ledger->room -= need;
	ledger->promised = true;
}

/* A move waits only for those admitted before it, so there is no cycle. */
static bool admit(struct dag *dag, struct ledger *ledgers, const move_t *move,
		  struct planned_move *planned)
{
	struct deletion deletion = { first_delete(move, planned),
				     move_footprint(move->objects, move->bytes) };

	FOR_EACH(osd, move->targets)
		if (ledgers[*osd].room + ledgers[*osd].freeable < need_of(move))
			return false;
	FOR_EACH(osd, move->targets) {
		take_room(dag, &ledgers[*osd], need_of(move));
		if (!ledgers[*osd].spent)
			continue;
		dag_add_edge(dag, ledgers[*osd].gate, planned->task);
		planned->waits = true;
	}
	FOR_EACH(osd, move->sheds) {
		APPEND(ledgers[*osd].deletions, deletion);
		ledgers[*osd].freeable += deletion.bytes;
		deletion.task++;
	}
	return planned->fits = true;
}

struct ranked {
	double key;
	uint32_t move;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->move > b->move) - (a->move < b->move);
}

/* Deletes, then by risk, then what has begun, then what relieves an OSD that is short of room. */
static int urgency_of(const move_t *move, const struct ledger *ledgers)
{
	bool relieves = false;

	FOR_EACH(osd, move->sheds)
		relieves |= ledgers[*osd].wanted > ledgers[*osd].room;
	return 1024 * !move->targets.count + 4 * move->risk +
	       2 * (move->objects_left < move->objects) + relieves;
}

static void share_room(const move_set_t *set, struct move_plan *plan, struct ranked *line)
{
	struct ledger *ledgers = must(calloc(set->osds.count + 1, sizeof(*ledgers)));
	uint32_t left = set->moves.count, before;

	for (uint32_t osd = 0; osd < set->osds.count; osd++)
		ledgers[osd].room = set->osds.items[osd].room;
	FOR_EACH(move, set->moves)
		FOR_EACH(osd, move->targets)
			ledgers[*osd].wanted += need_of(move);
	for (uint32_t i = 0; i < left; i++)
		line[i] = (struct ranked){ -urgency_of(&set->moves.items[i], ledgers), i };
	qsort(line, left, sizeof(*line), compare_ranked);
	do {
		before = left;
		left = 0;
		for (uint32_t i = 0; i < before; i++)
			if (!admit(&plan->dag, ledgers, &set->moves.items[line[i].move],
				   &plan->moves[line[i].move]))
				line[left++] = line[i];
	} while (left < before);
	/* What cannot fit must not take the room of what can. */
	for (uint32_t i = 0; i < left; i++)
		FOR_EACH(osd, set->moves.items[line[i].move].targets)
			plan->moves[line[i].move].waits |= ledgers[*osd].promised;
	for (uint32_t osd = 0; osd < set->osds.count; osd++)
		free(ledgers[osd].deletions.items);
	free(ledgers);
}

static void plan_at(const move_set_t *set, double leisure, struct move_plan *plan)
{
	uint32_t count = set->moves.count;
	struct ranked *line = must(calloc(count + 1, sizeof(*line)));
	struct dag *dag = &plan->dag;

	*plan = (struct move_plan){ .moves = must(calloc(count + 1, sizeof(*plan->moves))) };
	for (uint32_t i = 0; i < set->osds.count * RATES; i++)
		dag_add_resource(dag, 1);
	for (uint32_t i = 0; i < count; i++) {
		INVARIANT(set->moves.items[i].targets.count || set->moves.items[i].sheds.count);
		plan->moves[i].task = dag->tasks.count;
		add_move(dag, set, &set->moves.items[i], leisure);
	}
	share_room(set, plan, line);
	INVARIANT(dag_seal(dag, &(struct error){ 0 }) == 0);
	plan->start = PER_TASK(dag, double);
	plan->makespan =
		plan_default(dag, 0, (uint64_t)BUDGET_PER_TASK * dag->tasks.count, plan->start);
	for (uint32_t i = 0; i < count; i++)
		line[i] = (struct ranked){ plan->start[plan->moves[i].task], i };
	qsort(line, count, sizeof(*line), compare_ranked);
	for (uint32_t i = 0; i < count; i++)
		plan->moves[line[i].move].order = i + 1;
	free(line);
}

void moves_plan(const move_set_t *set, struct move_plan *plan)
{
	struct move_plan other;

	plan_at(set, 0, plan);

	double bound = dag_lower_bound(&plan->dag);

	if (plan->makespan > bound * GOOD_ENOUGH) {
		plan_at(set, bound / STRETCHED_PER_PLAN, &other);
		move_plan_free(other.makespan < plan->makespan ? plan : &other);
		if (other.makespan < plan->makespan)
			*plan = other;
	}
	plan->lower_bound = bound;
}

void move_plan_free(struct move_plan *plan)
{
	dag_free(&plan->dag);
	free(plan->start);
	free(plan->moves);
}

#define NAME(slot, ...) (asprintf(slot, __VA_ARGS__) < 0 ? out_of_memory() : (void)0)

static void name_tasks(char **names, const move_t *move, const struct planned_move *planned)
{
	uint32_t task = first_delete(move, planned);

	if (move->targets.count) {
		NAME(&names[planned->task], "copy " PG_FORMAT " from osd.%d to osd.%d%s",
		     PG_ARG(move->pg), move->source, move->targets.items[0],
		     move->targets.count > 1 ? " and more" : "");
		NAME(&names[planned->task + 1], "switch " PG_FORMAT, PG_ARG(move->pg));
	}
	FOR_EACH(osd, move->sheds)
		NAME(&names[task++], "delete " PG_FORMAT " on osd.%d", PG_ARG(move->pg), *osd);
}

void move_plan_draw(FILE *out, const move_set_t *set, const struct move_plan *plan,
		    const char *title)
{
	const struct dag *dag = &plan->dag;
	char **tasks = PER_TASK(dag, char *), **resources = PER_RESOURCE(dag, char *);

	for (uint32_t i = 0; i < set->moves.count; i++)
		name_tasks(tasks, &set->moves.items[i], &plan->moves[i]);
	for (uint32_t i = 0; i < dag->tasks.count; i++)
		if (!tasks[i])
			NAME(&tasks[i], "room");
	for (uint32_t i = 0; i < dag->resources.count; i++)
		NAME(&resources[i], "osd.%u %s", i / RATES, resource_name(i % RATES));
	gantt_draw(out, dag, plan->start,
		   &(struct gantt_labels){ title, "s", (const char *const *)tasks,
					   (const char *const *)resources });
	for (uint32_t i = 0; i < dag->tasks.count; i++)
		free(tasks[i]);
	for (uint32_t i = 0; i < dag->resources.count; i++)
		free(resources[i]);
	free(tasks);
	free(resources);
}
