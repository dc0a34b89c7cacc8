/* How the cluster is: `status`, `health`, `log`, `slow` and `wait clean`. */
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/session.h"

int show_health(struct invocation *call)
{
	const char *word = call->operands[0];

	if (word && strcmp(word, "detail") != 0)
		return fail_usage("`health` takes `detail`, not '%s'", word);
	return session_report(call, NULL, json_pack("{ss sb}", "prefix", "health", "detail", true));
}

/* Until it is interrupted, through outages too. JSON comes a line at a time. */
static int watch_status(struct invocation *call)
{
	json_t *command = must(json_pack("{ss}", "prefix", "status"));
	bool redraws = isatty(STDOUT_FILENO) && !call->flags[FLAG_JSON];

	rados_conf_set(call->cluster, "rados_mon_op_timeout", "5s");
	rados_conf_set(call->cluster, "log_to_stderr", "false");
	for (; fflush(stdout) == 0; sleep_ns(SECONDS(1))) {
		struct error cause;
		json_t *status;
		int err = session_ask(call, NULL, json_incref(command), &status, &cause);

		if (redraws)
			fputs("\033[H\033[J", stdout);
		if (err)
			notice("no status: %s", cause.text);
		else if (call->flags[FLAG_JSON])
			render_json(stdout, status, false);
		else
			render_answer(stdout, command, status);
		if (!err)
			putchar('\n');
		json_decref(status);
		fflush(stdout);
	}
	json_decref(command);
	return EXIT_FAILURE;
}

int show_log(struct invocation *call)
{
	int count = 0;

	if (read_number("the number of events", call->operands[0], 1, INT32_MAX, &count))
		return EXIT_USAGE;
	return session_report(call, NULL,
			      json_pack("{ss so*}", "prefix", "log last", "num",
					count ? json_integer(count) : NULL));
}

int show_slow(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "slow"));
}

int show_osd_space(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "osd df"));
}

int show_status(struct invocation *call)
{
	if (call->flags[FLAG_WATCH])
		return watch_status(call);
	return session_report(call, NULL, json_pack("{ss}", "prefix", "status"));
}

int show_space(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "df"));
}

static int64_t unclean_pgs(const json_t *status)
{
	return member_number(status, "pgmap.num_pgs") -
	       member_number(status, "pgmap.num_clean_pgs");
}

static int explain_unclean(const json_t *status)
{
	const char *name;
	json_t *item;
	size_t index;

	notice("timed out: %" PRId64 " of %" PRId64 " PGs are not clean", unclean_pgs(status),
	       member_number(status, "pgmap.num_pgs"));
	json_array_foreach(member(status, "pgmap.pgs_by_state"), index, item)
		notice("  %" PRId64 " %s", member_number(item, "count"),
		       member_text(item, "state_name"));
	json_object_foreach(member(status, "health.checks"), name, item)
		notice("  %s: %s", name, member_text(item, "summary.message"));
	return EXIT_FAILURE;
}

/* Lets the library's next wait last until the deadline, but long enough for one answer. */
static void bound_wait(rados_t cluster, const char *option, uint64_t deadline_ns)
{
	uint64_t now = clock_ns(), left = deadline_ns > now ? deadline_ns - now : 0;
	char text[32];

	left = MIN(MAX(left, SECONDS(1)), SECONDS(86400));
	snprintf(text, sizeof(text), "%" PRIu64 "ms", left / MILLISECONDS(1));
	rados_conf_set(cluster, option, text);
}

int wait_clean(struct invocation *call)
{
	uint64_t timeout_ns = SECONDS(60), deadline_ns;

	if (read_time("--timeout", call->flags[FLAG_TIMEOUT], &timeout_ns))
		return EXIT_USAGE;
	deadline_ns = timeout_ns ? clock_ns() + MIN(timeout_ns, UINT64_MAX / 2) : UINT64_MAX;
	bound_wait(call->cluster, "client_mount_timeout", deadline_ns);
	if (session_connect(call))
		return EXIT_FAILURE;
	for (;; sleep_ns(MILLISECONDS(10))) {
		struct error cause;
		json_t *status;
		int result = -1;

		bound_wait(call->cluster, "rados_mon_op_timeout", deadline_ns);
		if (session_ask(call, NULL, json_pack("{ss}", "prefix", "status"), &status, &cause))
			return fail("%s", cause.text);
		if (!member(status, "pgmap.num_clean_pgs"))
			result = fail("the monitors' status does not count clean PGs");
		else if (unclean_pgs(status) == 0)
			result = EXIT_SUCCESS;
		else if (clock_ns() >= deadline_ns)
			result = explain_unclean(status);
		json_decref(status);
		if (result >= 0)
			return result;
	}
}
