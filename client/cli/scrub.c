/* `scrub`: asks each PG's primary for one, and follows its ticket until that scrub is done. */
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "common/base/ids.h"

#define POLL_NS MILLISECONDS(10)
#define PATIENCE_NS SECONDS(10)

struct scrubbed_pg {
	char name[32];
	json_t *ticket;
};

struct scrubs {
	struct invocation *call;
	struct {
		struct scrubbed_pg *items;
		uint32_t count;
	} pgs;
	uint32_t done;
	json_int_t objects, errors, repaired;
};

/* The answer is for json_decref. */
static int ask(struct invocation *call, struct scrubbed_pg *pg, json_t **answer)
{
	json_t *command =
		json_pack("{ss so*}", "prefix", call->flags[FLAG_DEEP] ? "deep_scrub" : "scrub",
			  "ticket", pg->ticket);
	struct error cause;

	pg->ticket = NULL;
	if (session_ask(call, pg->name, command, answer, &cause))
		return fail("%s", cause.text);
	pg->ticket = json_incref(member(*answer, "ticket"));
	return 0;
}

static int request(struct scrubs *scrubs, const char *name)
{
	struct scrubbed_pg pg = { 0 };
	json_t *answer = NULL;

	snprintf(pg.name, sizeof(pg.name), "%s", name);

	int status = ask(scrubs->call, &pg, &answer);

	APPEND(scrubs->pgs, pg);
	json_decref(answer);
	return status;
}

static int await(struct scrubs *scrubs, struct scrubbed_pg *pg)
{
	uint64_t explain_at_ns = clock_ns() + PATIENCE_NS;

	for (json_t *answer;; sleep_ns(POLL_NS)) {
		if (ask(scrubs->call, pg, &answer))
			return EXIT_FAILURE;

		bool done = strcmp(member_text(answer, "progress"), "done") == 0;

		if (clock_ns() >= explain_at_ns &&
		    strcmp(member_text(answer, "progress"), "waiting") == 0) {
			notice("pg %s is scrubbed once it is active, and done with recovery and "
			       "any earlier scrub",
			       pg->name);
			explain_at_ns = UINT64_MAX;
		}
		if (done) {
			scrubs->objects += member_number(answer, "objects");
			scrubs->errors += member_number(answer, "errors");
			scrubs->repaired += member_number(answer, "repaired");
		}
		json_decref(answer);
		if (done)
			return 0;
	}
}

static int await_all(struct scrubs *scrubs)
{
	for (; scrubs->call->flags[FLAG_WAIT] && scrubs->done < scrubs->pgs.count; scrubs->done++)
		if (await(scrubs, &scrubs->pgs.items[scrubs->done]))
			return EXIT_FAILURE;
	return 0;
}

static int report(const struct scrubs *scrubs)
{
	bool waited = scrubs->call->flags[FLAG_WAIT];
	json_t *json = waited ? json_pack("{sI sI sI}", "objects", scrubs->objects, "errors",
					  scrubs->errors, "repaired", scrubs->repaired)
			      : json_pack("{si}", "requested", scrubs->pgs.count);

	if (scrubs->call->flags[FLAG_JSON])
		print_json(must(json));
	else if (waited)
		printf("%lld objects, %lld errors, %lld repaired\n", scrubs->objects,
		       scrubs->errors, scrubs->repaired);
	else
		printf("%u PGs will be scrubbed\n", scrubs->pgs.count);
	json_decref(json);
	if (scrubs->errors > scrubs->repaired)
		return fail("some damage is not repaired; `tenure health` names it");
	return 0;
}

static int conclude(struct scrubs *scrubs, int status)
{
	if (!status)
		status = report(scrubs);
	FOR_EACH(pg, scrubs->pgs)
		json_decref(pg->ticket);
	free(scrubs->pgs.items);
	return status;
}

static int count_pgs(struct invocation *call, int64_t *count)
{
	json_t *command = json_pack("{ss ss ss}", "prefix", "osd pool get", "pool",
				    call->operands[0], "var", "pg_num"),
	       *answer;
	struct error cause;

	if (session_ask(call, NULL, command, &answer, &cause))
		return fail("%s", cause.text);
	*count = member_number(answer, "pg_num");
	json_decref(answer);
	return 0;
}

/* PGs that are split off meanwhile take objects with them, so the pool is counted again. */
int pool_scrub(struct invocation *call)
{
	struct scrubs scrubs = { .call = call };
	int64_t count = 0;
	int status;

	while (!(status = count_pgs(call, &count)) && scrubs.pgs.count < count) {
		while (!status && scrubs.pgs.count < count) {
			pg_id_t pg = { (uint32_t)rados_ioctx_get_id(call->pool), scrubs.pgs.count };
			char name[32];

			snprintf(name, sizeof(name), PG_FORMAT, PG_ARG(pg));
			status = request(&scrubs, name);
		}
		if (status || (status = await_all(&scrubs)))
			break;
	}
	return conclude(&scrubs, status);
}

int pg_scrub(struct invocation *call)
{
	struct scrubs scrubs = { .call = call };
	int status = request(&scrubs, call->operands[0]);

	return conclude(&scrubs, status ? status : await_all(&scrubs));
}

int pg_list_damaged(struct invocation *call)
{
	return session_report(call, call->operands[0], json_pack("{ss}", "prefix", "list_damaged"));
}
