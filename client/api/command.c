/* Commands for the monitors and for PGs, and the calls that are made of them. */
#include <ctype.h>
#include <jansson.h>

#include "client/api/call.h"

enum {
	MAX_JSON_BYTES = 1 << 20
};

struct answer {
	struct builder output, status;
};

struct command_job {
	struct job job;
	struct mon_request request;
	uint64_t timeout_ns;
	struct io_timer timer;
	struct answer *answer;
	struct error error; /* if the monitors did not answer */
	int result;
};

static struct mon_client *monitor_of(const struct job *job)
{
	return client_monitor(engine_client(job->engine));
}

static void end_command(struct job *job, int result)
{
	struct command_job *command = container_of(job, struct command_job, job);

	command->result = result;
	mon_client_cancel(monitor_of(job), &command->request);
	io_timer_stop(engine_io(job->engine), &command->timer);
	engine_finish(job);
}

static void answered(struct mon_request *request, const mon_command_reply_t *reply)
{
	struct command_job *command = container_of(request, struct command_job, request);

	builder_append(&command->answer->output, reply->output.data, reply->output.length);
	builder_append(&command->answer->status, reply->status.data, reply->status.length);
	end_command(&command->job, reply->result);
}

static void time_out(struct io_timer *timer)
{
	struct command_job *command = container_of(timer, struct command_job, timer);
	struct error reason;

	mon_client_explain(monitor_of(&command->job), &reason);
	error_set(&command->error, 0, "the monitors did not answer in %g s: %s",
		  (double)command->timeout_ns / SECONDS(1), reason.text);
	builder_append(&command->answer->status, command->error.text, strlen(command->error.text));
	end_command(&command->job, -ETIMEDOUT);
}

static void start_command(struct job *job)
{
	struct command_job *command = container_of(job, struct command_job, job);

	if (command->timeout_ns)
		io_timer_start(engine_io(job->engine), &command->timer, command->timeout_ns);
	mon_client_command(monitor_of(job), &command->request);
}

static int ask_monitors(struct cluster *cluster, bytes_t json, struct answer *answer)
{
	struct command_job command = { .job = { .start = start_command, .abort = end_command },
				       .request = { .json = json, .done = answered },
				       .timer.fire = time_out,
				       .answer = answer };
	struct engine *engine = cluster->engine;

	if (!engine || engine_is_inherited(engine))
		return -ENOTCONN;
	pthread_mutex_lock(&cluster->lock);
	command.timeout_ns = cluster->options.rados_mon_op_timeout;
	pthread_mutex_unlock(&cluster->lock);

	int err = engine_run(engine, &command.job);

	if (command.error.text[0])
		cluster_report(cluster, command.result, command.error.text);
	return err ? err : command.result;
}

static int join(const char **parts, size_t count, struct builder *json)
{
	for (size_t i = 0; i < count; i++) {
		if (!parts || !parts[i])
			return -EINVAL;

		size_t length = strnlen(parts[i], MAX_JSON_BYTES + 1);

		if (json->length + length > MAX_JSON_BYTES)
			return -E2BIG;
		builder_append(json, parts[i], length);
	}
	return json->failed ? -ENOMEM : 0;
}

/* Gives the text to the caller, or frees it. */
static int hand_out(struct builder *text, char **to, size_t *length)
{
	size_t used = text->length;

	if (used)
		builder_append(text, "", 1);

	bool failed = text->failed;

	if (failed || !used || !to)
		builder_free(text);
	if (to)
		*to = failed || !used ? NULL : (char *)text->data;
	if (length)
		*length = failed ? 0 : used;
	return failed ? -ENOMEM : 0;
}

static int hand_out_answer(int result, struct answer *answer, char **output, size_t *output_length,
			   char **status, size_t *status_length)
{
	int err = hand_out(&answer->output, output, output_length);

	hand_out(&answer->status, status, status_length);
	return err ? err : result;
}

int rados_mon_command(rados_t cluster, const char **command, size_t count, const char *input UNUSED,
		      size_t input_length UNUSED, char **output, size_t *output_length,
		      char **status, size_t *status_length)
{
	struct builder json = { 0 };
	struct answer answer = { 0 };
	int err = join(command, count, &json);

	if (!err)
		err = ask_monitors(cluster, builder_bytes(&json), &answer);
	builder_free(&json);
	return hand_out_answer(err, &answer, output, output_length, status, status_length);
}

void rados_buffer_free(char *buffer)
{
	free(buffer);
}

/* Commands for a PG */

struct pg_command {
	struct call call;
	struct answer *answer;
};

static int deliver_answer(struct call *call, const osd_op_reply_t *reply, const struct chain *data)
{
	struct answer *answer = container_of(call, struct pg_command, call)->answer;
	struct builder *text = reply->result < 0 ? &answer->status : &answer->output;
	uint8_t *room = data->length ? builder_extend(text, data->length) : NULL;

	if (room)
		chain_copy_out(data, 0, data->length, room);
	return reply->result;
}

static int parse_pg(const char *text, pg_id_t *pg)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return -EINVAL;

	unsigned long long pool = strtoull(text, &end, 10);

	if (*end != '.' || !isxdigit((unsigned char)end[1]))
		return -EINVAL;

	unsigned long long seed = strtoull(end + 1, &end, 16);

	*pg = (pg_id_t){ (uint32_t)pool, (uint32_t)seed };
	return *end || pool > UINT32_MAX || seed > UINT32_MAX ? -EINVAL : 0;
}

static int ask_pg(struct cluster *cluster, const char *pg, bytes_t json, struct answer *answer)
{
	op_step_t step = { .code = STEP_PG_COMMAND, .value = json };
	struct pg_command command = { .call = { .request.steps = { &step, 1 },
						.deliver = deliver_answer },
				      .answer = answer };
	char pool[MAX_LABEL_BYTES + 1];
	int err = parse_pg(pg, &command.call.request.pg);

	/* The request would wait for a pool that does not exist yet. */
	if (!err)
		err = rados_pool_reverse_lookup(cluster, command.call.request.pg.pool, pool,
						sizeof(pool));
	return err < 0 ? err : call_run(cluster->engine, &command.call);
}

int rados_pg_command(rados_t cluster, const char *pg, const char **command, size_t count,
		     const char *input UNUSED, size_t input_length UNUSED, char **output,
		     size_t *output_length, char **status, size_t *status_length)
{
	struct builder json = { 0 };
	struct answer answer = { 0 };
	int err = join(command, count, &json);

	if (!err)
		err = ask_pg(cluster, pg, builder_bytes(&json), &answer);
	builder_free(&json);
	return hand_out_answer(err, &answer, output, output_length, status, status_length);
}

/* Calls that are commands */

/* Takes the request, which is NULL if it could not be made. `output` is optional. */
static int run_json(rados_t cluster, json_t *request, json_t **output)
{
	char *json = request ? json_dumps(request, JSON_COMPACT) : NULL, *text = NULL;
	const char *command = json;
	size_t length = 0;
	int err = request ? -ENOMEM : -EINVAL;

	if (json)
		err = rados_mon_command(cluster, &command, 1, NULL, 0, &text, &length, NULL, NULL);
	if (!err && output && !(*output = json_loadb(text, length, 0, NULL)))
		err = -EBADMSG;
	json_decref(request);
	free(json);
	free(text);
	return err;
}

/* Any answer follows the maps that were committed before the question. */
int rados_wait_for_latest_osdmap(rados_t cluster)
{
	return run_json(cluster, json_pack("{ss}", "prefix", "osd pool ls"), NULL);
}

int rados_pool_create(rados_t cluster, const char *name)
{
	return run_json(cluster, json_pack("{ssss}", "prefix", "osd pool create", "pool", name),
			NULL);
}

int rados_pool_delete(rados_t cluster, const char *name)
{
	return run_json(cluster,
			json_pack("{sssssssb}", "prefix", "osd pool rm", "pool", name, "pool2",
				  name, "yes_i_really_really_mean_it", true),
			NULL);
}

int rados_cluster_stat(rados_t cluster, struct rados_cluster_stat_t *stat)
{
	json_int_t total, used, objects;
	json_t *status = NULL;
	int err = run_json(cluster, json_pack("{ss}", "prefix", "status"), &status);

	if (!err && json_unpack(status, "{s{sIsIsI}}", "pgmap", "bytes_total", &total, "bytes_used",
				&used, "num_objects", &objects))
		err = -EBADMSG;
	if (!err)
		*stat = (struct rados_cluster_stat_t){ .kb = total / 1024,
						       .kb_used = used / 1024,
						       .kb_avail = MAX(total - used, 0) / 1024,
						       .num_objects = objects };
	json_decref(status);
	return err;
}
