/* Commands on pool snapshots. */
#include "client/cli/output.h"
#include "client/cli/session.h"

#include <time.h>

static int order(struct invocation *call, const char *prefix)
{
	return session_order(call, NULL,
			     json_pack("{ss ss ss}", "prefix", prefix, "pool", call->operands[0],
				       "snap", call->operands[1]));
}

int snap_create(struct invocation *call)
{
	return order(call, "osd pool mksnap");
}

int snap_rm(struct invocation *call)
{
	if (require_yes(call, "this destroys the versions of objects that only this snapshot has"))
		return EXIT_USAGE;
	return order(call, "osd pool rmsnap");
}

static void print_snapshot(const json_t *snapshot)
{
	time_t stamp = json_integer_value(json_object_get(snapshot, "stamp"));
	char date[32] = "self-managed";
	struct tm parts;

	if (stamp && gmtime_r(&stamp, &parts))
		strftime(date, sizeof(date), "%FT%TZ", &parts);
	printf("%-6lld %-21s %s\n", json_integer_value(json_object_get(snapshot, "snapid")), date,
	       json_string_value(json_object_get(snapshot, "name")));
}

int snap_ls(struct invocation *call)
{
	json_t *list, *snapshot;
	struct error message;
	size_t i;

	if (session_ask(
		    call, NULL,
		    json_pack("{ss ss}", "prefix", "osd pool lssnap", "pool", call->operands[0]),
		    &list, &message))
		return fail("%s", message.text);
	if (call->flags[FLAG_JSON])
		print_json(list);
	else
		json_array_foreach(list, i, snapshot)
			print_snapshot(snapshot);
	json_decref(list);
	return 0;
}

static int find(struct invocation *call, const char *name, rados_snap_t *id)
{
	int err = rados_ioctx_snap_lookup(call->pool, name, id);
	struct error room;

	if (err == -ENOENT)
		return fail("there is no snapshot '%s'", name);
	return err ? fail("cannot find the snapshot '%s': %s", name, session_explain(err, &room))
		   : 0;
}

int snap_read_at(struct invocation *call, const char *name)
{
	rados_snap_t id;
	int status = find(call, name, &id);

	if (!status)
		rados_ioctx_snap_set_read(call->pool, id);
	return status;
}

int snap_rollback(struct invocation *call)
{
	rados_snap_t id;
	int status = find(call, call->operands[1], &id);

	if (status)
		return status;
	if (require_yes(call, "this destroys what was written to these objects since the snapshot"))
		return EXIT_USAGE;
	for (char **name = call->operands + 2; *name; name++) {
		int err = rados_ioctx_selfmanaged_snap_rollback(call->pool, *name, id);
		struct error room;

		if (err)
			status = fail("cannot roll back '%s': %s", *name,
				      session_explain(err, &room));
	}
	return status;
}
