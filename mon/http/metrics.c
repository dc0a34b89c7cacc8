#include "mon/http/metrics.h"

#include <jansson.h>
#include <stdio.h>

#include "common/base/json_path.h"
#include "common/msg/activity.h"

/* The lists in the overview whose items each give a series, and the member that labels it. */
enum scope {
	CLUSTER,
	OSDS,
	POOLS,
	QUEUES,
	STATES
};

static const struct {
	const char *list, *member, *label;
} scopes[] = {
	[OSDS] = { "osds", "id", "osd" },
	[POOLS] = { "pools", "name", "pool" },
	[QUEUES] = { "queues", "queue", "queue" },
	[STATES] = { "status.pgmap.pgs_by_state", "state_name", "state" },
};

/* A path leads to a number; to an object of numbers, for the label `by`; or to a histogram. */
static const struct metric {
	const char *name, *type;
	enum scope scope;
	const char *path, *help, *by;
} metrics[] = {
	/* clang-format off */
	{ "epoch", "gauge", CLUSTER, "status.osdmap.epoch", "The epoch of the newest map.", NULL },
	{ "monitors", "gauge", CLUSTER, "status.monmap.num_mons", "How many monitors there are.", NULL },
	{ "pgs", "gauge", STATES, "count", "How many PGs are in each state.", NULL },
	{ "osd_up", "gauge", OSDS, "up", "Whether the OSD is up.", NULL },
	{ "osd_in", "gauge", OSDS, "in", "Whether data is placed on the OSD.", NULL },
	{ "osd_pgs", "gauge", OSDS, "pgs", "How many PGs the OSD acts in.", NULL },
	{ "osd_size_bytes", "gauge", OSDS, "bytes_total", "What the OSD can hold.", NULL },
	{ "osd_used_bytes", "gauge", OSDS, "bytes_used", "What the OSD holds.", NULL },
	{ "osd_slow_requests", "gauge", OSDS, "slow", "Requests in flight for longer than osd_slow_request_time.", NULL },
	{ "osd_read_bytes_total", "counter", OSDS, "read.bytes", "The data that clients have read from the OSD.", NULL },
	{ "osd_write_bytes_total", "counter", OSDS, "write.bytes", "The data that clients have written to the OSD.", NULL },
	{ "osd_read_seconds", "histogram", OSDS, "read", "How long reads took at their primary.", NULL },
	{ "osd_write_seconds", "histogram", OSDS, "write", "How long writes took at their primary.", NULL },
	{ "osd_stage_seconds_total", "counter", OSDS, "stages", "The time that requests have spent in each stage, such as laggy and wait.", "stage" },
	{ "pool_objects", "gauge", POOLS, "stats.objects", "How many objects the pool has.", NULL },
	{ "pool_stored_bytes", "gauge", POOLS, "stats.stored", "The size of the pool's objects.", NULL },
	{ "pool_available_bytes", "gauge", POOLS, "stats.max_avail", "How much more the pool could store.", NULL },
	{ "pool_degraded_copies", "gauge", POOLS, "stats.degraded", "How many copies of objects are missing.", NULL },
	{ "pool_unfound_objects", "gauge", POOLS, "stats.unfound", "Objects whose newest version is on no OSD that is up.", NULL },
	{ "pool_damaged_objects", "gauge", POOLS, "stats.damaged", "Objects whose damage is not repaired.", NULL },
	{ "pool_repaired_copies_total", "counter", POOLS, "stats.repaired", "Copies of objects that were repaired from others.", NULL },
	{ "queue_share_ratio", "gauge", QUEUES, "share", "The queue's dominant share of what the OSDs offer to background work.", NULL },
	{ "queue_fair_share_ratio", "gauge", QUEUES, "fair_share", "The share that the queue is due.", NULL },
	{ "queue_jobs", "gauge", QUEUES, "apps", "How many jobs the queue has.", NULL },
	{ "recovery_left_objects", "gauge", CLUSTER, "recovery.objects_left", "The objects that background work has yet to handle.", NULL },
	{ "recovery_left_bytes", "gauge", CLUSTER, "recovery.bytes_left", "The data that background work has yet to handle.", NULL },
	/* clang-format on */
};

static void print_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP tenure_%s %s\n# TYPE tenure_%s %s\n", name, help, name, type);
}

/* The format escapes these three, and takes any other UTF-8 as it is. */
static void print_label(FILE *out, const char *name, const char *value)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			fputc('\\', out);
		fputc(*value == '\n' ? 'n' : *value, out);
	}
	fputc('"', out);
}

struct series {
	FILE *out;
	const struct metric *metric;
	const json_t *item;
};

/* `label` is one more, or NULL. */
static void print_sample(const struct series *series, const char *suffix, const char *label,
			 const char *label_value, double value)
{
	FILE *out = series->out;
	enum scope scope = series->metric->scope;

	fprintf(out, "tenure_%s%s", series->metric->name, suffix);
	if (scope != CLUSTER) {
		const json_t *own = member(series->item, scopes[scope].member);
		char number[24];

		snprintf(number, sizeof(number), "%lld", json_integer_value(own));
		fputc('{', out);
		print_label(out, scopes[scope].label,
			    json_is_string(own) ? json_string_value(own) : number);
		if (label) {
			fputc(',', out);
			print_label(out, label, label_value);
		}
		fputc('}', out);
	}
	fprintf(out, " %.16g\n", value);
}

static void print_histogram(const struct series *series, const json_t *traffic)
{
	double count = 0;

	for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
		char end[32] = "+Inf";

		if (i + 1 < LATENCY_BUCKETS)
			snprintf(end, sizeof(end), "%.12g", latency_bucket_end_seconds(i));
		count += json_number_value(json_array_get(member(traffic, "by_latency"), i));
		print_sample(series, "_bucket", "le", end, count);
	}
	print_sample(series, "_sum", NULL, NULL, json_number_value(member(traffic, "seconds")));
	print_sample(series, "_count", NULL, NULL, count);
}

static void print_series(const struct series *series)
{
	json_t *value = member(series->item, series->metric->path), *part;
	const char *name;

	if (!value)
		return;
	if (series->metric->by) {
		json_object_foreach(value, name, part)
			print_sample(series, "", series->metric->by, name, json_number_value(part));
	} else if (json_is_object(value)) {
		print_histogram(series, value);
	} else {
		print_sample(series, "", NULL, NULL,
			     json_is_true(value) ? 1 : json_number_value(value));
	}
}

static void print_health(FILE *out, const json_t *health)
{
	const char *status = member_text(health, "status"), *name;
	json_t *check;

	print_heading(out, "health_status", "gauge",
		      "0 for HEALTH_OK, 1 for a warning, 2 for an error.");
	fprintf(out, "tenure_health_status %d\n",
		(strcmp(status, "HEALTH_OK") != 0) + (strcmp(status, "HEALTH_ERR") == 0));
	print_heading(out, "health_check", "gauge",
		      "How many things each check that holds has found.");
	json_object_foreach(member(health, "checks"), name, check)
		fprintf(out, "tenure_health_check{check=\"%s\",severity=\"%s\"} %" PRId64 "\n",
			name, member_text(check, "severity"),
			member_number(check, "summary.count"));
}

static void print_metric(FILE *out, const struct metric *metric, const json_t *overview)
{
	json_t *item;
	size_t i;

	print_heading(out, metric->name, metric->type, metric->help);
	if (metric->scope == CLUSTER)
		print_series(&(struct series){ out, metric, overview });
	else
		json_array_foreach(member(overview, scopes[metric->scope].list), i, item)
			print_series(&(struct series){ out, metric, item });
}

char *metrics_format(const char *overview)
{
	json_t *json = overview ? json_loads(overview, 0, NULL) : NULL;
	char *text;
	size_t length;
	FILE *out = must(open_memstream(&text, &length));

	print_heading(out, "quorum", "gauge", "Whether this monitor has a leader that answers.");
	fprintf(out, "tenure_quorum %d\n", json != NULL);
	if (json)
		print_health(out, member(json, "status.health"));
	for (size_t i = 0; json && i < ARRAY_SIZE(metrics); i++)
		print_metric(out, &metrics[i], json);
	if (fclose(out))
		out_of_memory();
	json_decref(json);
	return text;
}
