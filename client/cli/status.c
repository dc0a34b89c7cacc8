/* How the cluster is: `status`, `health` and `wait clean`. */
#include "client/cli/output.h"
#include "client/cli/session.h"

static void print_checks(const json_t *health, int indent, bool with_detail)
{
	json_t *check, *detail;
	const char *name;
	size_t index;

	printf("%s\n", member_text(health, "status"));
	json_object_foreach(member(health, "checks"), name, check) {
		printf("%*s%s: ", indent, "", name);
		print_value(member(check, "summary.message"));
		putchar('\n');
		json_array_foreach(with_detail ? member(check, "detail") : NULL, index, detail) {
			printf("%*s", indent + 4, "");
			print_value(member(detail, "message"));
			putchar('\n');
		}
	}
}

static void print_health(const json_t *health)
{
	print_checks(health, 0, true);
}

int show_health(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "health"), print_health);
}

static void print_daemons(const json_t *status)
{
	const char *backend;
	json_t *count;

	printf("monitors  %" PRId64 ", quorum ", member_number(status, "monmap.num_mons"));
	print_value(member(status, "monmap.quorum"));
	printf(", leader ");
	print_value(member(status, "monmap.leader"));
	printf("\nOSDs      %" PRId64 ": %" PRId64 " up, %" PRId64 " in, at epoch %" PRId64,
	       member_number(status, "osdmap.num_osds"),
	       member_number(status, "osdmap.num_up_osds"),
	       member_number(status, "osdmap.num_in_osds"), member_number(status, "osdmap.epoch"));
	json_object_foreach(member(status, "io_backends"), backend, count)
		printf("; %lld on %s", json_integer_value(count), backend);
	putchar('\n');
}

static void print_status(const json_t *status)
{
	const json_t *pgs = member(status, "pgmap");
	json_t *state;
	size_t index;

	printf("cluster   %s\nhealth    ", member_text(status, "fsid"));
	print_checks(member(status, "health"), 10, false);
	print_daemons(status);
	printf("pools     %" PRId64 "\n", member_number(pgs, "num_pools"));
	printf("objects   %" PRId64 ", %s\n", member_number(pgs, "num_objects"),
	       format_size(member_number(pgs, "data_bytes")).text);
	printf("space     %s used of %s\n", format_size(member_number(pgs, "bytes_used")).text,
	       format_size(member_number(pgs, "bytes_total")).text);
	printf("PGs       %" PRId64 "\n", member_number(pgs, "num_pgs"));
	json_array_foreach(member(pgs, "pgs_by_state"), index, state)
		printf("          %" PRId64 " %s\n", member_number(state, "count"),
		       member_text(state, "state_name"));
}

int show_status(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "status"), print_status);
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
