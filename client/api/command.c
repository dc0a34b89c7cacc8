/* Commands for the monitors, for OSDs and for PGs. */
#include <ctype.h>

#include "client/api/call.h"
#include "client/api/command.h"
#include "client/api/completion.h"
#include "client/render.h"
#include "common/base/pg_id.h"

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

static int prepare_command(struct command_job *command, struct cluster *cluster, bytes_t json,
			   struct answer *answer)
{
	*command = (struct command_job){ .job = { .start = start_command, .abort = end_command },
					 .request = { .json = json, .done = answered },
					 .timer.fire = time_out,
					 .answer = answer };
	struct engine *engine = cluster->engine;

	if (!engine || engine_is_inherited(engine))
		return -ENOTCONN;
	pthread_mutex_lock(&cluster->lock);
	command->timeout_ns = cluster->options.rados_mon_op_timeout;
	pthread_mutex_unlock(&cluster->lock);
	return 0;
}

static int ask_monitors(struct cluster *cluster, bytes_t json, struct answer *answer)
{
	struct command_job command;
	int err = prepare_command(&command, cluster, json, answer);

	if (!err)
		err = engine_run(cluster->engine, &command.job);
	if (command.error.text[0])
		cluster_report(cluster, command.result, command.error.text);
	return err ? err : command.result;
}

struct async_command {
	struct command_job command;
	struct answer answer;
	char *json;
	struct completion *completion;
	const char *member;
	uint64_t *number;
};

static void free_async(struct async_command *call)
{
	builder_free(&call->answer.output);
	builder_free(&call->answer.status);
	free(call->json);
	free(call);
}

static int take_number(const struct async_command *call)
{
	const struct builder *text = &call->answer.output;
	json_t *output = json_loadb((const char *)text->data, text->length, 0, NULL);
	json_int_t number;
	int err = json_unpack(output, "{sI}", call->member, &number) ? -EBADMSG : 0;

	if (!err)
		*call->number = number;
	json_decref(output);
	return err;
}

static struct callback *complete_async(struct job *job)
{
	struct async_command *call = container_of(job, struct async_command, command.job);
	int result =
		call->command.result || !call->number ? call->command.result : take_number(call);
	struct callback *callback = completion_end(call->completion, result, 0, false);

	free_async(call);
	return callback;
}

static int submit_async(struct cluster *cluster, struct async_command *call)
{
	int err = prepare_command(&call->command, cluster, bytes_of_string(call->json),
				  &call->answer);

	if (err || (err = completion_begin(call->completion, cluster->engine)))
		return err;
	call->command.job.complete = complete_async;
	if ((err = engine_submit(cluster->engine, &call->command.job)))
		completion_abandon(call->completion);
	return err;
}

int run_json_async(rados_t cluster, json_t *request, rados_completion_t completion,
		   const char *member, uint64_t *number)
{
	struct async_command *call = calloc(1, sizeof(*call));
	int err = completion ? -ENOMEM : -EINVAL;

	if (call) {
		call->json = json_dumps(request, JSON_COMPACT);
		call->completion = completion;
		call->member = member;
		call->number = number;
		if (call->json && completion)
			err = submit_async(cluster, call);
		if (err)
			free_async(call);
	}
	json_decref(request);
	return err;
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

static int ask_pg(struct cluster *cluster, const char *pg, bytes_t json, struct answer *answer)
{
	op_step_t step = { .code = STEP_PG_COMMAND, .value = json };
	struct pg_command command = { .call = { .request.steps = { &step, 1 },
						.deliver = deliver_answer },
				      .answer = answer };
	char pool[MAX_LABEL_BYTES + 1];
	int err = pg_id_parse(pg, &command.call.request.pg);

	/* The request would wait for a pool that does not exist yet. */
	if (!err)
		err = rados_pool_reverse_lookup(cluster, command.call.request.pg.pool, pool,
						sizeof(pool));
	return err < 0 ? err : call_run(cluster->engine, &command.call);
}

/* Any command */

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

/* Turns the JSON of an answer into the format that its command asks for. */
static int render(const json_t *command, const char *format, struct builder *output)
{
	json_t *answer =
		json_loadb((const char *)output->data, output->length, JSON_DECODE_ANY, NULL);
	char *text = NULL;
	size_t length = 0;
	FILE *stream = answer ? open_memstream(&text, &length) : NULL;

	if (!stream) {
		json_decref(answer);
		return answer ? -ENOMEM : -EBADMSG;
	}
	if (strcmp(format, "plain") == 0) {
		render_answer(stream, command, answer);
	} else {
		render_json(stream, answer, true);
		fputc('\n', stream);
	}

	bool failed = ferror(stream);

	failed |= fclose(stream) != 0;
	output->length = 0;
	builder_append(output, text, length);
	free(text);
	json_decref(answer);
	return failed ? -ENOMEM : 0;
}

/* The monitors, unless it has a PG or an OSD. */
struct addressee {
	const char *pg;
	const int *osd;
};

static int refuse(struct answer *answer, int code, const char *reason)
{
	builder_append(&answer->status, reason, strlen(reason));
	return code;
}

static int ask(struct cluster *cluster, struct addressee to, json_t *command, struct answer *answer)
{
	const char *format = member_text(command, "format");

	if (!json_is_object(command))
		return refuse(answer, -EINVAL, "a command is a JSON object with a \"prefix\"");
	if (!*format)
		format = to.pg || to.osd ? "json-pretty" : "plain";

	bool as_it_comes = strcmp(format, "json") == 0;

	if (!as_it_comes && strcmp(format, "json-pretty") != 0 && strcmp(format, "plain") != 0)
		return refuse(answer, -EINVAL, "the format must be plain, json or json-pretty");
	if (to.osd && json_object_set_new(command, "osd", json_integer(*to.osd)))
		return -ENOMEM;

	char *json = json_dumps(command, JSON_COMPACT);
	int err = !json	  ? -ENOMEM
		  : to.pg ? ask_pg(cluster, to.pg, bytes_of_string(json), answer)
			  : ask_monitors(cluster, bytes_of_string(json), answer);

	free(json);
	return err || as_it_comes || !answer->output.length
		       ? err
		       : render(command, format, &answer->output);
}

static int run_command(rados_t cluster, struct addressee to, const char **parts, size_t count,
		       char **output, size_t *output_length, char **status, size_t *status_length)
{
	struct builder json = { 0 };
	struct answer answer = { 0 };
	int err = join(parts, count, &json);

	if (!err) {
		json_t *command = json_loadb((const char *)json.data, json.length,
					     JSON_REJECT_DUPLICATES, NULL);

		err = ask(cluster, to, command, &answer);
		json_decref(command);
	}
	builder_free(&json);
	return hand_out_answer(err, &answer, output, output_length, status, status_length);
}

int rados_mon_command(rados_t cluster, const char **command, size_t count, const char *input UNUSED,
		      size_t input_length UNUSED, char **output, size_t *output_length,
		      char **status, size_t *status_length)
{
	return run_command(cluster, (struct addressee){ 0 }, command, count, output, output_length,
			   status, status_length);
}

int rados_mon_command_target(rados_t cluster, const char *monitor, const char **command,
			     size_t count, const char *input, size_t input_length, char **output,
			     size_t *output_length, char **status, size_t *status_length)
{
	json_t *summary = NULL;
	int err = run_json(cluster, json_pack("{ss}", "prefix", "status"), &summary);

	if (!err)
		err = MIN(monitor_rank(summary, monitor), 0);
	json_decref(summary);
	if (err)
		return hand_out_answer(err, &(struct answer){ 0 }, output, output_length, status,
				       status_length);
	return rados_mon_command(cluster, command, count, input, input_length, output,
				 output_length, status, status_length);
}

int rados_mgr_command(rados_t cluster, const char **command, size_t count, const char *input,
		      size_t input_length, char **output, size_t *output_length, char **status,
		      size_t *status_length)
{
	return rados_mon_command(cluster, command, count, input, input_length, output,
				 output_length, status, status_length);
}

int rados_mgr_command_target(rados_t cluster, const char *manager UNUSED, const char **command,
			     size_t count, const char *input, size_t input_length, char **output,
			     size_t *output_length, char **status, size_t *status_length)
{
	return rados_mon_command(cluster, command, count, input, input_length, output,
				 output_length, status, status_length);
}

int rados_osd_command(rados_t cluster, int osd, const char **command, size_t count,
		      const char *input UNUSED, size_t input_length UNUSED, char **output,
		      size_t *output_length, char **status, size_t *status_length)
{
	return run_command(cluster, (struct addressee){ .osd = &osd }, command, count, output,
			   output_length, status, status_length);
}

void rados_buffer_free(char *buffer)
{
	free(buffer);
}

int rados_pg_command(rados_t cluster, const char *pg, const char **command, size_t count,
		     const char *input UNUSED, size_t input_length UNUSED, char **output,
		     size_t *output_length, char **status, size_t *status_length)
{
	return run_command(cluster, (struct addressee){ .pg = pg ? pg : "" }, command, count,
			   output, output_length, status, status_length);
}

int run_json(rados_t cluster, json_t *request, json_t **output)
{
	struct answer answer = { 0 };
	int err = !request							? -EINVAL
		  : json_object_set_new(request, "format", json_string("json")) ? -ENOMEM
										: 0;

	if (!err)
		err = ask(cluster, (struct addressee){ 0 }, request, &answer);
	if (!err && output &&
	    !(*output = json_loadb((const char *)answer.output.data, answer.output.length,
				   JSON_DECODE_ANY, NULL)))
		err = -EBADMSG;
	json_decref(request);
	builder_free(&answer.output);
	builder_free(&answer.status);
	return err;
}

int monitor_rank(const json_t *status, const char *name)
{
	int rank = name && name[0] && !name[1]
			   ? name[0] - (isdigit((unsigned char)name[0]) ? '0' : 'a')
			   : -1;

	return rank >= 0 && rank < member_number(status, "monmap.num_mons") ? rank : -ENOENT;
}
