/* `why`: what the monitors say of a PG, together with what its primary says. */
#include <openssl/crypto.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/extensions.h"
#include "common/base/object_key.h"

/* A primary that hangs is one of the things to find out. */
#define PRIMARY_PATIENCE "2s"

struct subject {
	char pg[32];
	char key[2 * MAX_KEY_BYTES + 1]; /* of the object, in hexadecimal; or empty */
};

static int locate(struct invocation *call, struct subject *subject)
{
	struct object_name name = { .name = bytes_of_string(call->operands[1]), .snap = SNAP_HEAD };
	struct object_location where;
	uint8_t room[MAX_KEY_BYTES];
	struct error cause;
	bytes_t key;

	if (session_open_pool(call, call->operands[0]))
		return EXIT_FAILURE;

	int err = tenure_locate(call->pool, call->operands[1], &where);

	if (err)
		return fail("cannot place '%s': %s", call->operands[1],
			    session_explain(err, &cause));
	name.pool = where.pg.pool;
	object_key_build(&name, room, &key);
	OPENSSL_buf2hexstr_ex(subject->key, sizeof(subject->key), NULL, key.data, key.length, '\0');
	snprintf(subject->pg, sizeof(subject->pg), PG_FORMAT, PG_ARG(where.pg));
	return 0;
}

static void add_primary_reasons(struct invocation *call, const struct subject *subject,
				json_t *report)
{
	const json_t *first = json_array_get(member(report, "copies"), 0);
	json_t *reasons = member(report, "waits_for"), *more;
	struct error cause;

	if (strcmp(member_text(first, "role"), "primary") != 0)
		return;
	rados_conf_set(call->cluster, "rados_osd_op_timeout", PRIMARY_PATIENCE);
	rados_conf_set(call->cluster, "log_to_stderr", "false");
	if (session_ask(call, member_text(report, "pgid"),
			json_pack("{ss ss*}", "prefix", "why", "key",
				  subject->key[0] ? subject->key : NULL),
			&more, &cause))
		more = json_pack("[o]",
				 json_sprintf("its primary, osd.%" PRId64 ", cannot be asked: %s",
					      member_number(first, "osd"), cause.text));
	json_array_extend(more, reasons);
	json_object_set_new(report, "waits_for", more);
}

int show_why(struct invocation *call)
{
	struct subject subject = { "", "" };
	struct error cause;
	json_t *report;

	if (call->operands[1] && locate(call, &subject))
		return EXIT_FAILURE;
	if (session_ask(call, NULL,
			json_pack("{ss ss}", "prefix", "why", "pg",
				  subject.pg[0] ? subject.pg : call->operands[0]),
			&report, &cause))
		return fail("%s", cause.text);
	add_primary_reasons(call, &subject, report);
	if (call->flags[FLAG_JSON])
		print_json(report);
	else
		render_why(stdout, report);
	json_decref(report);
	return 0;
}
