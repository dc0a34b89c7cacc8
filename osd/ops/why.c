/* What a PG, or one of its objects, waits for, in an operator's words. */
#include <openssl/crypto.h>

#include "common/base/error.h"
#include "osd/ops/admission.h"
#include "osd/ops/request.h"
#include "osd/ops/status.h"
#include "osd/ops/why.h"

#define SAY(reasons, ...) json_array_append_new(reasons, json_sprintf(__VA_ARGS__))

static double seconds(uint64_t ns)
{
	return (double)ns / (double)SECONDS(1);
}

static void explain_peering(struct pg *pg, json_t *reasons)
{
	static const char *const wanted_of[] = {
		[PEERING_GET_INFO] = "to say what it holds",
		[PEERING_DOWN] = "to come back, since it may hold the newest writes",
		[PEERING_GET_LOG] = "to send its log",
		[PEERING_ACTIVATING] = "to store the activation",
		[PEERING_ACTIVE] = NULL,
	};
	const struct pg_mapping *mapping = pg_mapping_of(pg);
	enum peering_state state = pg->peering.state;
	osd_id_list_t osds = peering_blocked_by(&pg->peering);

	FOR_EACH(osd, osds)
		if (wanted_of[state])
			SAY(reasons, "peering waits for osd.%d %s", *osd, wanted_of[state]);
	free(osds.items);
	if (state == PEERING_INCOMPLETE)
		SAY(reasons, "peering waits for a complete copy: no OSD that is up has one");
	if (state == PEERING_WAIT_ACTING)
		SAY(reasons, "peering waits for the monitors to change the acting set");
	if (state == PEERING_WAIT_UP_THRU)
		SAY(reasons, "peering waits for the monitors to record that the primary is alive");
	if (state == PEERING_PEERED)
		SAY(reasons, "requests wait for more copies: there are %u, and min_size is %u",
		    mapping->acting.count, mapping->min_size);
}

static void explain_leases(struct pg *pg, json_t *reasons)
{
	struct peering_step step = pg_step(pg->service);
	uint64_t bound = peering_prior_readable_until_ub(&pg->peering, &step);
	osd_id_list_t lapsed = admission_lapsed_grants(pg, step.now_ns);

	FOR_EACH(osd, lapsed)
		SAY(reasons, "the PG is laggy: requests wait for a lease grant from osd.%d", *osd);
	free(lapsed.items);
	FOR_EACH(holder, pg->peering.copy.history.prior_readable_down_osds)
		SAY(reasons,
		    "writes wait another %.2f s for the lease of osd.%d, a former primary that is "
		    "down but not known to be dead",
		    seconds(bound - step.now_ns), holder->who.osd);
}

static void explain_unfound(struct pg *pg, const char *what, json_t *reasons)
{
	osd_id_list_t holders = pg_might_have_unfound(pg);

	FOR_EACH(osd, holders)
		SAY(reasons, "%s unfound, and may be on osd.%d, which is down", what, *osd);
	if (!holders.count)
		SAY(reasons, "%s unfound on every OSD; see `tenure pg list-unfound " PG_FORMAT "`",
		    what, PG_ARG(pg->peering.id));
	free(holders.items);
}

static void explain_copies(struct pg *pg, bytes_t key, json_t *reasons)
{
	struct peering *p = &pg->peering;
	const struct missing_item *own = key.length ? missing_find(&p->copy.missing, key) : NULL;

	FOR_EACH(member, p->members) {
		const struct missing_set *missing = peering_missing_of(p, member);

		if (key.length && missing_find(missing, key))
			SAY(reasons, "the object waits to be recovered on osd.%d", member->who.osd);
		if (!key.length && missing->count)
			SAY(reasons, "%u objects wait to be recovered on osd.%d", missing->count,
			    member->who.osd);
		if (member->backfill.phase != BACKFILL_NOT_NEEDED &&
		    !(key.length && backfill_covers(&member->backfill, key)))
			SAY(reasons, "the copy on osd.%d waits for backfill", member->who.osd);
	}
	FOR_EACH(damaged, pg->integrity.record.damaged) {
		if (key.length && !bytes_equal(damaged->object, key))
			continue;
		SAY(reasons, "%s damaged; see `tenure pg list-damaged " PG_FORMAT "`",
		    key.length ? "the object is" : "some objects are", PG_ARG(p->id));
		break;
	}
	if (key.length ? own && own->unfound : p->copy.missing.unfound_count)
		explain_unfound(pg, key.length ? "the object is" : "some objects are", reasons);
}

static void explain_requests(struct pg *pg, bytes_t key, json_t *reasons)
{
	uint64_t now_ns = io_now(pg->service->io), longest_ns[STAGE_COUNT] = { 0 };
	uint32_t counts[STAGE_COUNT] = { 0 };
	struct pg_work *work;

	LIST_FOREACH(work, &pg->service->works, link) {
		const struct request *request = work->pg == pg ? request_of_work(work) : NULL;

		if (!request || request->kind == REQUEST_COMMAND ||
		    (key.length && !bytes_equal(request->op->object, key)))
			continue;
		counts[request->stages.now]++;
		longest_ns[request->stages.now] = now_ns - request->stages.arrived_ns;
	}
	for (enum request_stage stage = 0; stage < STAGE_COUNT; stage++)
		if (counts[stage])
			SAY(reasons, "requests that wait for %s: %u, the oldest for %.3f s",
			    stage_rows[stage].awaits, counts[stage], seconds(longest_ns[stage]));
	FOR_EACH(member, pg->peering.members)
		if (counts[STAGE_COMMIT] &&
		    member->committed.counter < pg->peering.copy.log.head.counter)
			SAY(reasons, "osd.%d has yet to store %" PRIu64 " writes", member->who.osd,
			    pg->peering.copy.log.head.counter - member->committed.counter);
}

int why_command(struct pg *pg, json_t *command, json_t **output, struct error *error)
{
	const char *hexadecimal = json_string_value(json_object_get(command, "key"));
	uint8_t room[MAX_KEY_BYTES];
	size_t length = 0;

	if (hexadecimal && !OPENSSL_hexstr2buf_ex(room, sizeof(room), &length, hexadecimal, '\0'))
		return error_set(error, -EINVAL, "`key` must be an object's key in hexadecimal");

	json_t *reasons = *output = must(json_array());

	explain_peering(pg, reasons);
	if (pg->peering.state == PEERING_ACTIVE)
		explain_leases(pg, reasons);
	if (peering_is_done(&pg->peering))
		explain_copies(pg, bytes_of(room, length), reasons);
	explain_requests(pg, bytes_of(room, length), reasons);
	return 0;
}
