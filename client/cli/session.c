#include "client/cli/session.h"

#include <unistd.h>

#include "client/cli/output.h"
#include "client/extensions.h"
#include "common/base/object_key.h"

static const char *last_cause(const struct invocation *call, int code, struct error *room)
{
	tenure_last_error(call->cluster, room);
	return room->text[0] ? room->text : strerror(-code);
}

int session_configure(struct invocation *call)
{
	const char *conf = conf_path(call);
	const char *name = call->flags[FLAG_NAME] ? call->flags[FLAG_NAME] : "client.admin";
	struct error room;
	int err;

	if (strcmp(conf, SYSTEM_CONF_DIR "/tenure.conf") == 0 && access(conf, F_OK))
		return fail_usage("name the cluster's configuration with -c FILE or $TENURE_CONF");
	if (strncmp(name, "client.", strlen("client.")) != 0)
		return fail_usage("--name takes client.ID, not '%s'", name);
	err = tenure_create(&call->cluster, name + strlen("client."));
	if (err)
		return fail("cannot make a client: %s", strerror(-err));
	rados_conf_set(call->cluster, "log_to_stderr", "false");
	rados_conf_set(call->cluster, "rados_full_try", "true");
	err = tenure_conf_read_file(call->cluster, conf);
	FOR_EACH(setting, call->settings)
		if (!err)
			err = rados_conf_set(call->cluster, setting->name, setting->value);
	return err ? fail("%s", last_cause(call, err, &room)) : 0;
}

int session_connect(struct invocation *call)
{
	struct error room;
	int err = rados_connect(call->cluster);

	if (err)
		return fail("cannot connect: %s", last_cause(call, err, &room));
	/* From here on the library itself says why an operation stalls or times out. */
	rados_conf_set(call->cluster, "log_to_stderr", "true");
	return 0;
}

int session_open_pool(struct invocation *call, const char *name)
{
	struct error room;
	int err = rados_ioctx_create(call->cluster, name, &call->pool);

	if (err == -ENOENT)
		return fail("there is no pool '%s'", name);
	return err ? fail("cannot open the pool '%s': %s", name, session_explain(err, &room)) : 0;
}

void session_close(struct invocation *call)
{
	if (call->pool)
		rados_ioctx_destroy(call->pool);
	if (call->cluster)
		rados_shutdown(call->cluster);
}

const char *session_explain(int code, struct error *room)
{
	switch (code) {
	case -ENOENT:
		return "there is no such object, or its pool has gone";
	case -ENAMETOOLONG:
		error_set(room, code, "a name may be at most %d bytes long", MAX_NAME_BYTES);
		return room->text;
	case -EFBIG:
		error_set(room, code, "an object may hold at most %d MiB", MAX_OBJECT_BYTES >> 20);
		return room->text;
	case -EPERM:
		return "the key's capabilities do not allow that";
	case -ENOSPC:
		return "No space left on an OSD; see `tenure health`";
	case -EDQUOT:
		return "the pool has reached its quota";
	case -ETIMEDOUT:
		return "timed out";
	default:
		return strerror(-code);
	}
}

int session_ask(struct invocation *call, const char *pg, json_t *command, json_t **reply,
		struct error *message)
{
	size_t output_length = 0, remark_length = 0;
	char *output = NULL, *remark = NULL;
	const char *text;
	struct error room;
	int err;

	*reply = NULL;
	if (!command) /* json_pack refuses nothing else */
		return error_set(message, -EINVAL, "names and values must be UTF-8");
	json_object_set_new(command, "format", must(json_string("json")));
	text = must(json_dumps(command, JSON_COMPACT));
	json_decref(command);
	err = pg ? rados_pg_command(call->cluster, pg, &text, 1, NULL, 0, &output, &output_length,
				    &remark, &remark_length)
		 : rados_mon_command(call->cluster, &text, 1, NULL, 0, &output, &output_length,
				     &remark, &remark_length);
	if (remark_length || !err)
		error_set(message, err, "%.*s", (int)remark_length, remark_length ? remark : "");
	else if (pg && (err == -ENOENT || err == -EINVAL))
		error_set(message, err, "there is no PG '%s'; `pg dump` lists them", pg);
	else
		error_set(message, err, "%s", session_explain(err, &room));
	if (!err && output_length)
		*reply = json_loadb(output, output_length, JSON_DECODE_ANY, NULL);
	rados_buffer_free(output);
	rados_buffer_free(remark);
	free((char *)text);
	return err;
}

int session_order(struct invocation *call, const char *pg, json_t *command)
{
	struct error message;
	json_t *reply;
	int err = session_ask(call, pg, command, &reply, &message);
	/* The monitors end what would be lost with their own way to confirm it. */
	char *advice = err == -EPERM && strstr(message.text, "_mean_it")
			       ? strrchr(message.text, ';')
			       : NULL;

	if (advice && !call->flags[FLAG_YES]) {
		*advice = '\0';
		return require_yes(call, message.text);
	}
	if (err)
		return fail("%s", message.text);
	json_decref(reply);
	if (message.text[0]) {
		print_name(message.text);
		putchar('\n');
	}
	return 0;
}

int session_report(struct invocation *call, const char *pg, json_t *command)
{
	struct error message;
	json_t *reply;
	int status = 0;

	if (session_ask(call, pg, json_incref(command), &reply, &message))
		status = fail("%s", message.text);
	else if (!reply)
		status = fail("the cluster's answer is not JSON");
	else if (call->flags[FLAG_JSON])
		print_json(reply);
	else
		render_answer(stdout, command, reply);
	json_decref(reply);
	json_decref(command);
	return status;
}
