/* `osd drain`, `balance` and `moves`: the plan beforehand, and the progress meanwhile. */
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "common/plan/moves.h"

#define POLL_NS MILLISECONDS(100)
#define LINE_EVERY_NS SECONDS(5)
#define PATIENCE_NS SECONDS(10)
/* Before the first copy, its PG peers twice and its job is planned; the end must be reported. */
#define OVERHEAD_SECONDS 0.3

/* Monitors that have only just heard of an OSD or a PG ask to be tried again. */
static int ask(struct invocation *call, json_t *command, json_t **reply, struct error *message)
{
	uint64_t until_ns = clock_ns() + PATIENCE_NS;
	int err;

	while ((err = session_ask(call, NULL, json_incref(command), reply, message)) == -EAGAIN &&
	       clock_ns() < until_ns)
		sleep_ns(POLL_NS);
	json_decref(command);
	return err ? fail("%s", message->text) : 0;
}

static bool read_osds(const json_t *list, const move_set_t *set, struct arena *arena,
		      osd_id_list_t *osds)
{
	osds->items = must(arena_alloc(arena, (json_array_size(list) + 1) * sizeof(osd_id_t)));
	for (; osds->count < json_array_size(list); osds->count++) {
		json_int_t osd = json_integer_value(json_array_get(list, osds->count));

		if (osd < 0 || osd >= set->osds.count)
			return false;
		osds->items[osds->count] = (osd_id_t)osd;
	}
	return true;
}

static bool read_moves(const json_t *reply, struct arena *arena, move_set_t *set)
{
	json_t *item;
	size_t i;

	json_array_foreach(member(reply, "osds"), i, item) {
		move_osd_t osd = { .room = member_number(item, "room") };

		FOR_EACH_RESOURCE(r)
			osd.rates.of[r] = member_number(member(item, "rates"), resource_name(r));
		APPEND(set->osds, osd);
	}
	json_array_foreach(member(reply, "moves"), i, item) {
		move_t move = { { member_number(item, "pg.pool"), member_number(item, "pg.seed") },
				.source = (osd_id_t)member_number(item, "source") };

		move.objects = move.objects_left = member_number(item, "objects");
		move.bytes = move.bytes_left = member_number(item, "bytes");
		if ((uint32_t)move.source >= set->osds.count ||
		    !read_osds(member(item, "targets"), set, arena, &move.targets) ||
		    !read_osds(member(item, "sheds"), set, arena, &move.sheds) ||
		    !move.targets.count)
			return false;
		APPEND(set->moves, move);
	}
	return true;
}

static int write_chart(const char *path, const move_set_t *set, const struct move_plan *plan,
		       const char *title)
{
	FILE *out = fopen(path, "we");

	if (!out)
		return fail("cannot write %s: %s", path, strerror(errno));
	move_plan_draw(out, set, plan, title);

	bool failed = ferror(out);

	return fclose(out) || failed ? fail("cannot write %s: %s", path, strerror(errno)) : 0;
}

static void print_amount(const json_t *reply)
{
	printf("to move:        %s, as %" PRId64 " objects in %" PRId64 " PG copies\n",
	       format_size(member_number(reply, "bytes")).text, member_number(reply, "objects"),
	       member_number(reply, "pg_copies"));
	if (member_number(reply, "uneven_osds"))
		printf("left uneven:    %" PRId64 " OSDs, for lack of room or of failure domains\n",
		       member_number(reply, "uneven_osds"));
}

static int show_plan(struct invocation *call, json_t *reply, const move_set_t *set,
		     const char *title)
{
	uint32_t waiting = 0, stuck = 0;
	struct move_plan plan;
	int status = 0;

	moves_plan(set, &plan);

	double seconds = plan.makespan + (set->moves.count ? OVERHEAD_SECONDS : 0);

	for (uint32_t i = 0; i < set->moves.count; i++) {
		waiting += plan.moves[i].fits && plan.moves[i].waits;
		stuck += !plan.moves[i].fits;
	}
	json_object_del(reply, "osds");
	json_object_update_new(reply,
			       json_pack("{sf sf si si}", "seconds", seconds, "lower_bound_seconds",
					 plan.lower_bound, "waiting_for_room", waiting,
					 "without_room", stuck));
	if (call->flags[FLAG_JSON]) {
		print_json(reply);
	} else {
		print_amount(reply);
		printf("expected time:  %.1f s; no order takes under %.1f s\n", seconds,
		       plan.lower_bound);
		if (waiting || stuck)
			printf("room:           %u copies wait for their target to shed, and %u "
			       "find none\n",
			       waiting, stuck);
	}
	if (call->flags[FLAG_CHART])
		status = write_chart(call->flags[FLAG_CHART], set, &plan, title);
	move_plan_free(&plan);
	return status;
}

static int rehearse(struct invocation *call, json_t *reply, const char *title)
{
	struct arena *arena = must(arena_new());
	move_set_t set = { 0 };
	int status = read_moves(reply, arena, &set)
			     ? show_plan(call, reply, &set, title)
			     : fail("the cluster's list of moves is malformed");

	free(set.osds.items);
	free(set.moves.items);
	arena_free(arena);
	return status;
}

static struct error describe_progress(const json_t *state)
{
	struct error line;

	error_set(&line, 0,
		  "%" PRId64 " PGs and %s left, %" PRId64 " copies to delete, about %.0f s%s",
		  member_number(state, "pgs_left"),
		  format_size(member_number(state, "bytes_left")).text,
		  member_number(state, "deletes_left"),
		  json_number_value(member(state, "seconds_left")),
		  member_number(state, "pgs_out_of_room") ? "; a target is too full" : "");
	return line;
}

static bool is_done(const json_t *state)
{
	return !member_number(state, "pgs_left") && !member_number(state, "deletes_left");
}

static int ask_progress(struct invocation *call, json_t **state)
{
	return ask(call, json_pack("{ss}", "prefix", "moves"), state, &(struct error){ 0 });
}

/* A terminal gets a bar, and a log a line now and then. */
static int follow(struct invocation *call, uint64_t total_bytes, uint64_t timeout_ns)
{
	uint64_t started_ns = clock_ns(), said_ns = started_ns;

	for (;; sleep_ns(POLL_NS)) {
		json_t *state;

		if (ask_progress(call, &state))
			return EXIT_FAILURE;

		struct error line = describe_progress(state);
		uint64_t left = member_number(state, "bytes_left");
		bool done = is_done(state);

		json_decref(state);
		if (done)
			return 0;
		if (timeout_ns && clock_ns() - started_ns >= timeout_ns)
			return fail("timed out with %s; the moves go on", line.text);
		if (isatty(STDERR_FILENO)) {
			progress_draw(total_bytes - MIN(left, total_bytes), MAX(total_bytes, 1),
				      line.text);
		} else if (clock_ns() - said_ns >= LINE_EVERY_NS) {
			notice("%s", line.text);
			said_ns = clock_ns();
		}
	}
}

static int carry_out(struct invocation *call, const json_t *reply, uint64_t timeout_ns)
{
	if (call->flags[FLAG_JSON])
		print_json(reply);
	else
		print_amount(reply);
	fflush(stdout);
	if (call->flags[FLAG_DETACH])
		return 0;

	int status = follow(call, member_number(reply, "bytes"), timeout_ns);

	progress_wipe();
	if (!status && !call->flags[FLAG_JSON])
		printf("done\n");
	return status;
}

/* Takes the command. */
static int move_data(struct invocation *call, json_t *command, const char *title)
{
	bool is_dry = call->flags[FLAG_DRY_RUN];
	uint64_t timeout_ns = 0;
	json_t *reply = NULL;
	int status = read_time("--timeout", call->flags[FLAG_TIMEOUT], &timeout_ns);

	if (!status && call->flags[FLAG_CHART] && !is_dry)
		status = fail_usage("--chart goes with --dry-run");
	json_object_set_new(command, "dry_run", json_boolean(is_dry));
	if (!status)
		status = ask(call, json_incref(command), &reply, &(struct error){ 0 });
	if (!status)
		status = is_dry ? rehearse(call, reply, title) : carry_out(call, reply, timeout_ns);
	json_decref(reply);
	json_decref(command);
	return status;
}

int osd_drain(struct invocation *call)
{
	json_t *command = command_on_osds("osd drain", call->operands);

	return command ? move_data(call, command, "Drain") : EXIT_USAGE;
}

int balance(struct invocation *call)
{
	return move_data(call, must(json_pack("{ss}", "prefix", "balance")), "Balance");
}

int osd_clear_exceptions(struct invocation *call)
{
	return session_order(call, NULL, json_pack("{ss}", "prefix", "osd clear-exceptions"));
}

int show_moves(struct invocation *call)
{
	json_t *state;

	if (ask_progress(call, &state))
		return EXIT_FAILURE;
	if (call->flags[FLAG_JSON])
		print_json(state);
	else
		puts(is_done(state) ? "no moves" : describe_progress(state).text);
	json_decref(state);
	return 0;
}
