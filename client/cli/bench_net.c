/* Latency and bandwidth between two daemons, by the size of message. */
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/extensions.h"
#include "common/msg/gauge.h"

static int find_monitor(struct invocation *call, const char *name, addr_t *addr)
{
	struct error error;
	json_t *reply, *mon;
	size_t index;
	int err = session_ask(call, NULL, json_pack("{ss}", "prefix", "mon ls"), &reply, &error);

	if (err)
		return fail("%s", error.text);
	err = error_set(&error, -ENOENT, "there is no such monitor as mon.%s", name);
	json_array_foreach(member(reply, "mons"), index, mon)
		if (strcmp(member_text(mon, "name"), name) == 0)
			err = addr_parse(member_text(mon, "addr"), 0, addr, &error);
	json_decref(reply);
	return err ? fail("%s", error.text) : 0;
}

static int read_end(struct invocation *call, const char *name, gauge_end_t *end)
{
	*end = (gauge_end_t){ .osd = entity_osd(bytes_of_string(name)) };
	if (end->osd != NO_OSD)
		return 0;
	if (strncmp(name, "mon.", strlen("mon.")) != 0)
		return fail_usage("a daemon is osd.N or mon.X, not '%s'", name);
	return find_monitor(call, name + strlen("mon."), &end->monitor);
}

static int read_order(struct invocation *call, gauge_end_t *from, gauge_order_t *order)
{
	int status = read_time("--time", call->flags[FLAG_TIME], &order->duration_ns);

	if (!status && (!order->duration_ns || order->duration_ns > MAX_GAUGE_NS))
		status = fail_usage("--time must be above 0, and at most %" PRIu64 "s",
				    MAX_GAUGE_NS / SECONDS(1));
	if (!status && strcmp(call->operands[0], call->operands[1]) == 0)
		status = fail_usage("name two different daemons");
	if (!status)
		status = read_end(call, call->operands[0], from);
	return status ? status : read_end(call, call->operands[1], &order->target);
}

static int read_size(const char *text, uint32_t *size)
{
	uint64_t bytes;

	if (parse_size(text, &bytes) || !bytes || bytes > MAX_GAUGE_BYTES)
		return fail_usage("a size is from 1 to %s, not '%s'",
				  format_size(MAX_GAUGE_BYTES).text, text);
	*size = (uint32_t)bytes;
	return 0;
}

static json_t *row_of(uint32_t size, const gauge_result_t *result)
{
	return must(json_pack("{sI sf sf sI sI}", "size", (json_int_t)size, "round_trip_us",
			      (double)result->median_round_trip_ns / 1000, "longest_round_trip_us",
			      (double)result->longest_round_trip_ns / 1000, "round_trips",
			      (json_int_t)result->round_trips, "bytes_per_second",
			      (json_int_t)result->bytes_per_second));
}

static void print_row(uint32_t size, const gauge_result_t *result, bool first)
{
	if (first)
		printf("%9s  %13s  %13s  %12s\n", "size", "round trip", "longest", "bandwidth");
	printf("%9s  %10.1f us  %10.1f us  %10s/s\n", format_size(size).text,
	       (double)result->median_round_trip_ns / 1000,
	       (double)result->longest_round_trip_ns / 1000,
	       format_size(result->bytes_per_second).text);
	fflush(stdout);
}

int bench_net(struct invocation *call)
{
	static const char *const usual[] = { "64", "4K", "64K", "1M", "4M", NULL };
	const char *const *sizes =
		call->operands[2] ? (const char *const *)call->operands + 2 : usual;
	gauge_order_t order = { .duration_ns = MILLISECONDS(250) };
	gauge_end_t from;
	int status = read_order(call, &from, &order);
	json_t *rows = must(json_array());

	for (const char *const *size = sizes; *size && !status; size++)
		status = read_size(*size, &order.size);
	for (const char *const *size = sizes; *size && !status; size++) {
		gauge_result_t result;
		struct error error;

		read_size(*size, &order.size);
		if (tenure_gauge_link(call->cluster, &from, &order, &result, &error))
			status = fail("%s cannot measure its link to %s with messages of %s: %s",
				      call->operands[0], call->operands[1],
				      format_size(order.size).text, error.text);
		else if (call->flags[FLAG_JSON])
			json_array_append_new(rows, row_of(order.size, &result));
		else
			print_row(order.size, &result, size == sizes);
	}

	json_t *report = json_pack("{ss ss so}", "from", call->operands[0], "to", call->operands[1],
				   "sizes", rows);

	if (!status && call->flags[FLAG_JSON])
		print_json(report);
	json_decref(report);
	return status;
}
