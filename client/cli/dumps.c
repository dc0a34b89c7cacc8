/* `pool dump` and `pool restore`. */
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/dump/dump.h"

int pool_dump(struct invocation *call)
{
	struct dump_totals totals = { 0 };
	struct error error;

	if (dump_pool(call->pool, call->operands[1], &totals, &error))
		return fail("%s", error.text);
	dump_print_totals("Dumped", &totals);
	return 0;
}

/* Returns 0 for an object, -ENOENT for none, or an error. */
static int find_any_object(rados_ioctx_t pool)
{
	rados_list_ctx_t list;

	rados_ioctx_set_namespace(pool, LIBRADOS_ALL_NSPACES);

	int err = rados_nobjects_list_open(pool, &list);

	if (!err) {
		err = rados_nobjects_list_next(list, NULL, NULL, NULL);
		rados_nobjects_list_close(list);
	}
	return err;
}

int pool_restore(struct invocation *call)
{
	struct dump_totals totals = { 0 };
	struct error error;
	int err = find_any_object(call->pool);

	if (err && err != -ENOENT)
		return fail("cannot list the pool: %s", session_explain(err, &error));
	if (!err &&
	    require_yes(call,
			"the pool has objects, and the dump's replace those of the same name"))
		return EXIT_USAGE;
	if (restore_pool(call->pool, call->operands[1], &totals, &error))
		return fail("%s%s", error.text,
			    totals.objects ? "; the pool has only part of the dump" : "");
	dump_print_totals("Restored", &totals);
	return 0;
}
