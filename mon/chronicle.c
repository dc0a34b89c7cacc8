#include "mon/chronicle.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/log.h"
#include "mon/command.h"

#define SAMPLE_NS SECONDS(1)
/* Reports come each second, and in between when something changes. */
#define LEAST_WINDOW_NS MILLISECONDS(900)
#define STALE_NS SECONDS(3)

void chronicle_free(struct chronicle *chronicle)
{
	FOR_EACH(osd, chronicle->osds)
		free(osd->slow);
	free(chronicle->osds.items);
	json_decref(chronicle->seen_checks);
	json_decref(chronicle->logged_checks);
	events_free(&chronicle->unproposed);
}

static void keep_slow(struct osd_activity *activity, const osd_report_t *report)
{
	slow_request_list_t slow = { 0 };

	FOR_EACH(request, report->slow)
		if (slow.count < 2 * MAX_SLOW_REQUESTS && request->object.length <= MAX_KEY_BYTES &&
		    request->stage < STAGE_COUNT && request->stage_ns.count == STAGE_COUNT)
			APPEND(slow, *request);
	free(activity->slow);
	activity->slow = must(codec_clone(&slow_request_list_codec, &slow));
	activity->slow_in_flight = report->slow_in_flight;
	free(slow.items);
}

void chronicle_report(struct chronicle *chronicle, const osdmap_t *map, osd_id_t osd,
		      const osd_report_t *report, uint64_t now_ns)
{
	if (!osdmap_is_current(map, (incarnation_t){ osd, report->up_from }))
		return;
	while (chronicle->osds.count <= (uint32_t)osd)
		APPEND(chronicle->osds, (struct osd_activity){ 0 });

	struct osd_activity *activity = &chronicle->osds.items[osd];
	bool is_new = activity->up_from != report->up_from;
	uint32_t counters = MIN(report->activity.count, ARRAY_SIZE(activity->totals.all));

	keep_slow(activity, report);
	for (uint32_t i = 0; i < counters; i++)
		activity->totals.all[i] = report->activity.items[i];
	if (!is_new && now_ns - activity->window_began_ns < LEAST_WINDOW_NS)
		return;
	for (uint32_t i = 0; i < counters; i++)
		activity->per_window.all[i] =
			is_new ? 0 : activity->totals.all[i] - activity->window_start.all[i];
	activity->up_from = report->up_from;
	activity->window_start = activity->totals;
	activity->window_ns = MAX(now_ns - activity->window_began_ns, 1);
	activity->window_began_ns = now_ns;
}

const struct osd_activity *chronicle_osd(const struct chronicle *chronicle, const osdmap_t *map,
					 osd_id_t osd)
{
	const struct osd_activity *activity =
		(uint32_t)osd < chronicle->osds.count ? &chronicle->osds.items[osd] : NULL;

	return activity && activity->up_from &&
			       osdmap_is_current(map, (incarnation_t){ osd, activity->up_from })
		       ? activity
		       : NULL;
}

void chronicle_note(struct chronicle *chronicle, event_t event, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_info("epoch %u: %s", event.epoch, text);
	event.text = bytes_of_string(text);
	events_add(&chronicle->unproposed, (event_list_t){ &event, 1 });
}

/* Samples */

struct rates {
	double by_latency[LATENCY_BUCKETS], count, latency, bytes;
};

static void add_served(struct rates *rates, const struct served *served, uint64_t window_ns)
{
	double seconds = (double)window_ns / (double)SECONDS(1);

	for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
		rates->by_latency[i] += (double)served->by_latency[i] / seconds;
		rates->count += (double)served->by_latency[i] / seconds;
	}
	rates->latency += (double)served->latency_ns / (double)window_ns;
	rates->bytes += (double)served->bytes / seconds;
}

static double mean_latency(const struct rates *rates)
{
	return rates->count > 0 ? rates->latency / rates->count : 0;
}

/* The end of the bucket that it lies in. */
static double latency_p99(const struct rates *rates)
{
	double slower = 0;

	for (unsigned i = LATENCY_BUCKETS; i-- > 0;) {
		slower += rates->by_latency[i];
		if (slower > rates->count / 100)
			return latency_bucket_end_seconds(i);
	}
	return 0;
}

static void count_pgs(struct sample *sample, const struct pg_table *table)
{
	FOR_EACH(record, table->pgs) {
		uint32_t state = pg_table_state(table, record);

		sample->inactive += !(state & PG_STATE_ACTIVE);
		sample->degraded += !!(state & PG_STATE_DEGRADED);
		sample->laggy += !!(state & PG_STATE_LAGGY);
		sample->wait += !!(state & PG_STATE_WAIT);
	}
}

static void take_sample(struct chronicle *chronicle, const struct cluster_view *view)
{
	struct sample *sample = &chronicle->history[chronicle->samples++ % HISTORY_SAMPLES];
	uint64_t recovered_bytes = view->manager->copied_bytes;
	struct rates reads = { 0 }, writes = { 0 };

	FOR_EACH(osd, chronicle->osds) {
		if (!osd->up_from || view->now_ns - osd->window_began_ns > STALE_NS)
			continue;
		add_served(&reads, &osd->per_window.reads, osd->window_ns);
		add_served(&writes, &osd->per_window.writes, osd->window_ns);
	}
	*sample = (struct sample){
		.time = (double)view->wall_clock_ns / (double)SECONDS(1),
		.reads = reads.count,
		.writes = writes.count,
		.read_bytes = reads.bytes,
		.write_bytes = writes.bytes,
		.read_latency = mean_latency(&reads),
		.write_latency = mean_latency(&writes),
		.read_p99 = latency_p99(&reads),
		.write_p99 = latency_p99(&writes),
		.recovery_bytes = (double)(recovered_bytes - chronicle->recovered_bytes) *
				  (double)SECONDS(1) /
				  (double)(view->now_ns - chronicle->sampled_ns),
	};
	count_pgs(sample, view->pgs);
	if (!view->manager->sched->root->apps)
		chronicle->objects_done_at_rest = view->manager->done.objects;
	chronicle->recovered_bytes = recovered_bytes;
}

/* By earlier leaders. The text of either event starts with the check's name. */
static json_t *checks_left_raised(const struct events *events)
{
	json_t *checks = must(json_object());

	FOR_EACH(event, events->list) {
		const char *name = (const char *)event->text.data;
		size_t length = 0;

		while (length < event->text.length && !strchr(": ", name[length]))
			length++;
		if (event->kind == EVENT_RAISED)
			json_object_setn_new(checks, name, length, json_true());
		if (event->kind == EVENT_CLEARED)
			json_object_deln(checks, name, length);
	}
	return checks;
}

/* The log follows a check after two samples: a peering raises some and hides others. */
static void follow_health(struct chronicle *chronicle, const struct cluster_view *view)
{
	event_t event = { view->wall_clock_ns, view->state->map->epoch, .osd = NO_OSD };
	json_t *health = report_health(view), *checks = json_object_get(health, "checks"), *check;
	const char *name;
	void *next;

	if (!chronicle->logged_checks)
		chronicle->logged_checks = checks_left_raised(&view->state->events);
	event.kind = EVENT_RAISED;
	json_object_foreach(checks, name, check) {
		const char *first = "";

		if (!json_object_get(chronicle->seen_checks, name) ||
		    json_object_get(chronicle->logged_checks, name))
			continue;
		json_unpack(json_array_get(json_object_get(check, "detail"), 0), "{ss}", "message",
			    &first);
		chronicle_note(chronicle, event, "%s: %s", name, first);
		json_object_set_new(chronicle->logged_checks, name, json_true());
	}
	event.kind = EVENT_CLEARED;
	json_object_foreach_safe(chronicle->logged_checks, next, name, check)
	{
		if (json_object_get(checks, name) || json_object_get(chronicle->seen_checks, name))
			continue;
		chronicle_note(chronicle, event, "%s has cleared", name);
		json_object_del(chronicle->logged_checks, name);
	}
	json_decref(chronicle->seen_checks);
	chronicle->seen_checks = json_incref(checks);
	json_decref(health);
}

void chronicle_tick(struct chronicle *chronicle, const struct cluster_view *view)
{
	if (!chronicle->sampled_ns)
		chronicle->sampled_ns = view->now_ns;
	if (view->now_ns - chronicle->sampled_ns < SAMPLE_NS)
		return;
	take_sample(chronicle, view);
	follow_health(chronicle, view);
	chronicle->sampled_ns = view->now_ns;
}

static json_t *sample_to_json(const struct sample *sample)
{
	json_t *json = must(json_object());

#define X(name) json_object_set_new(json, #name, json_real(sample->name));
	SAMPLE_SERIES(X)
#undef X
	return json;
}

json_t *chronicle_history(const struct chronicle *chronicle, uint32_t most)
{
	json_t *list = must(json_array());

	for (uint64_t i = chronicle->samples - MIN(chronicle->samples, MIN(most, HISTORY_SAMPLES));
	     i < chronicle->samples; i++)
		json_array_append_new(list,
				      sample_to_json(&chronicle->history[i % HISTORY_SAMPLES]));
	return list;
}

json_t *chronicle_present(const struct chronicle *chronicle)
{
	return sample_to_json(&chronicle->history[(chronicle->samples - 1) % HISTORY_SAMPLES]);
}
