#include "mon/blocklist.h"

#include "common/base/instance.h"
#include "mon/handler.h"

#define DEFAULT_SECONDS 3600.0
#define MOST_SECONDS ((double)UINT32_MAX)

void blocklist_follow_map(struct blocklist_deadlines *deadlines, const osdmap_t *map,
			  uint64_t now_ns)
{
	struct blocklist_deadlines old = *deadlines;
	uint32_t at = 0;

	*deadlines = (struct blocklist_deadlines){ 0 };
	FOR_EACH(entry, map->blocklist) {
		struct blocklist_deadline deadline = { entry->instance, entry->since,
						       now_ns + entry->duration_ns };

		while (at < old.count && old.items[at].instance < entry->instance)
			at++;
		if (at < old.count && old.items[at].instance == entry->instance &&
		    old.items[at].since == entry->since)
			deadline = old.items[at];
		APPEND(*deadlines, deadline);
	}
	free(old.items);
}

static void lift(struct draft *draft, uint64_t instance)
{
	APPEND(draft->increment.blocklist, (blocklisting_t){ .instance = instance });
}

void blocklist_expire(const struct blocklist_deadlines *deadlines, struct draft *draft,
		      uint64_t now_ns)
{
	if (draft->increment.blocklist.count)
		return;
	FOR_EACH(deadline, *deadlines)
		if (deadline->ends_ns <= now_ns)
			lift(draft, deadline->instance);
}

/* Commands */

static int add(struct call *call, uint64_t instance)
{
	double seconds = json_number_value(argument(call, "expire"));

	if (seconds < 0 || seconds > MOST_SECONDS)
		return REPLY(call, -EINVAL, "expire must be from 0 to %.0f seconds", MOST_SECONDS);
	if (call->map->blocklist.count >= MAX_BLOCKLISTINGS &&
	    !osdmap_blocklisting(call->map, instance))
		return REPLY(call, -ENOSPC, "the blocklist is full, with %d clients",
			     MAX_BLOCKLISTINGS);
	seconds = seconds > 0 ? seconds : DEFAULT_SECONDS;
	APPEND(call->draft->increment.blocklist,
	       (blocklisting_t){ instance, call->draft->increment.epoch,
				 MAX((uint64_t)(seconds * SECONDS(1)), 1) });
	return REPLY(call, 0, "blocklisted " INSTANCE_NAME_FORMAT " for %.10g s", instance,
		     seconds);
}

static int change(struct call *call, const char *verb)
{
	const char *address = text_argument(call, "addr");
	uint64_t instance = instance_parse(address);

	if (!instance)
		return REPLY(call, -EINVAL,
			     "'%s' is not one client; give client.N, or an address that ends in /N",
			     show(address).text);
	if (strcmp(verb, "add") == 0)
		return add(call, instance);
	if (strcmp(verb, "rm") != 0)
		return REPLY(call, -EINVAL, "say add or rm, not '%s'", show(verb).text);
	if (!osdmap_blocklisting(call->map, instance))
		return REPLY(call, 0, INSTANCE_NAME_FORMAT " is not blocklisted", instance);
	lift(call->draft, instance);
	return REPLY(call, 0, INSTANCE_NAME_FORMAT " is no longer blocklisted", instance);
}

int run_blocklist(struct call *call)
{
	return change(call, text_argument(call, "blocklistop"));
}

int run_blacklist(struct call *call)
{
	return change(call, text_argument(call, "blacklistop"));
}

int run_blocklist_clear(struct call *call)
{
	FOR_EACH(entry, call->map->blocklist)
		lift(call->draft, entry->instance);
	return REPLY(call, 0, "no client is blocklisted");
}

json_t *report_blocklist(const struct cluster_view *view)
{
	json_t *entries = must(json_array());

	FOR_EACH(entry, view->state->map->blocklist)
		json_array_append_new(
			entries, json_pack("{so sI sf}", "addr",
					   json_sprintf(INSTANCE_ADDRESS_FORMAT, entry->instance),
					   "since", (json_int_t)entry->since, "expire",
					   (double)entry->duration_ns / SECONDS(1)));
	return entries;
}
