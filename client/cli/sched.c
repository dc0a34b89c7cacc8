/* Commands on the scheduler's queues, and the state of recovery. */
#include <fcntl.h>
#include <unistd.h>

#include "client/cli/files.h"
#include "client/cli/output.h"
#include "client/cli/session.h"

#define MAX_FILE_BYTES KIB(120)

static int report(struct invocation *call, const char *prefix)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", prefix));
}

int sched_queues(struct invocation *call)
{
	return report(call, "sched queues");
}

int sched_apps(struct invocation *call)
{
	return report(call, "sched apps");
}

int sched_containers(struct invocation *call)
{
	return report(call, "sched containers");
}

int sched_history(struct invocation *call)
{
	return report(call, "sched history");
}

int sched_show_config(struct invocation *call)
{
	return report(call, "sched config");
}

int sched_set(struct invocation *call)
{
	json_t *settings = must(json_array());

	for (char **operand = call->operands; *operand; operand++) {
		if (json_array_append_new(settings, json_string(*operand))) {
			json_decref(settings);
			return fail_usage("a setting must be UTF-8");
		}
	}
	return session_order(call, NULL,
			     json_pack("{ss so}", "prefix", "sched set", "settings", settings));
}

int sched_rm(struct invocation *call)
{
	return session_order(
		call, NULL, json_pack("{ss ss}", "prefix", "sched rm", "queue", call->operands[0]));
}

int sched_reset(struct invocation *call)
{
	return session_order(call, NULL, json_pack("{ss}", "prefix", "sched reset"));
}

int sched_load(struct invocation *call)
{
	const char *path = call->operands[0];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *data = NULL;
	size_t size = 0;
	int err = fd < 0 ? -errno : file_read_all(fd, &data, &size);

	if (fd >= 0)
		close(fd);
	if (err)
		return fail("cannot read %s: %s", path, strerror(-err));
	if (size > MAX_FILE_BYTES) {
		free(data);
		return fail("%s has more than %s", path, format_size(MAX_FILE_BYTES).text);
	}

	char *hex = must(calloc(size + 1, 2));

	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", (uint8_t)data[i]);
	err = session_order(call, NULL, json_pack("{ss ss}", "prefix", "sched load", "hex", hex));
	free(hex);
	free(data);
	return err;
}

int recovery_status(struct invocation *call)
{
	return session_report(
		call, NULL,
		json_pack("{ss ss*}", "prefix", "recovery status", "pg", call->operands[0]));
}
