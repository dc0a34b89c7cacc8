#include "qa/sim/cluster/operator.h"

#include "client/client.h"
#include "qa/sim/cluster/timeline.h"

#define ORDER_LIMIT_NS SECONDS(60)

struct order {
	struct mon_request request;
	struct cluster *cluster;
	char *text;
	bool may_be_refused;
	TAILQ_ENTRY(order) link;
};

struct question {
	struct mon_request to_monitor;
	struct request to_pg;
	bool answered;
	json_t *answer;
};

static struct mon_client *monitor_client(struct cluster *cluster)
{
	return client_monitor(cluster->operator_node->client);
}

static char *take_text(json_t *command)
{
	char *text = must(json_dumps(must(command), JSON_COMPACT));

	json_decref(command);
	return text;
}

static void order_free(struct order *order)
{
	TAILQ_REMOVE(&order->cluster->orders, order, link);
	free(order->text);
	free(order);
}

static void order_done(struct mon_request *request, const mon_command_reply_t *reply)
{
	struct order *order = container_of(request, struct order, request);

	if (reply->result && order->may_be_refused && reply->result != -EINVAL)
		note("operator", "is told: %.*s", BYTES_ARG(reply->status));
	else if (reply->result)
		fail("command", "%s was refused: %.*s", order->text, BYTES_ARG(reply->status));
	order_free(order);
}

static void send_order(struct cluster *cluster, json_t *command, bool may_be_refused)
{
	struct order *order = NEW(struct order);

	order->cluster = cluster;
	order->may_be_refused = may_be_refused;
	order->text = take_text(command);
	order->request.json = bytes_of_string(order->text);
	order->request.done = order_done;
	TAILQ_INSERT_TAIL(&cluster->orders, order, link);
	note("operator", "%s", order->text);
	mon_client_command(monitor_client(cluster), &order->request);
}

void operator_order(struct cluster *cluster, json_t *command)
{
	send_order(cluster, command, false);
}

void operator_try(struct cluster *cluster, json_t *command)
{
	send_order(cluster, command, true);
}

void operator_set_pool(struct cluster *cluster, const char *setting, unsigned value)
{
	operator_order(cluster, json_pack("{ss ss ss so sb}", "prefix", "osd pool set", "pool",
					  POOL_NAME, "var", setting, "val",
					  json_sprintf("%u", value), "yes_i_really_mean_it", true));
}

void operator_mark(struct cluster *cluster, const char *how, const struct node *osd)
{
	operator_order(cluster, json_pack("{so s[i]}", "prefix", json_sprintf("osd %s", how), "ids",
					  osd->id));
}

static bool has_no_orders(void *cluster)
{
	return TAILQ_EMPTY(&((struct cluster *)cluster)->orders);
}

void operator_await(struct cluster *cluster)
{
	if (!sim_run_until(cluster->sim, has_no_orders, cluster, ORDER_LIMIT_NS))
		fail("I11", "%s is never answered", TAILQ_FIRST(&cluster->orders)->text);
}

static void take_answer(struct question *question, int result, bytes_t text)
{
	question->answered = true;
	if (result)
		note("operator", "is told: %s: %.*s", strerror(-result), BYTES_ARG(text));
	else
		question->answer = json_loadb((const char *)text.data, text.length, 0, NULL);
}

static void monitor_answered(struct mon_request *request, const mon_command_reply_t *reply)
{
	take_answer(container_of(request, struct question, to_monitor), reply->result,
		    reply->result ? reply->status : reply->output);
}

json_t *operator_ask(struct cluster *cluster, const char *prefix, uint64_t limit_ns)
{
	char *text = take_text(json_pack("{ss}", "prefix", prefix));
	struct question question = { .to_monitor = { .json = bytes_of_string(text),
						     .done = monitor_answered } };

	mon_client_command(monitor_client(cluster), &question.to_monitor);
	if (!sim_run_until_set(cluster->sim, &question.answered, limit_ns))
		mon_client_cancel(monitor_client(cluster), &question.to_monitor);
	free(text);
	return question.answer;
}

static void pg_answered(struct request *request, const osd_op_reply_t *reply,
			const struct chain *data)
{
	size_t length = data ? data->length : 0;
	char *text = must(malloc(length + 1));

	if (length)
		chain_copy_out(data, 0, length, text);
	take_answer(container_of(request, struct question, to_pg), reply->result,
		    bytes_of(text, length));
	free(text);
}

json_t *operator_ask_pg(struct cluster *cluster, uint32_t seed, json_t *command, uint64_t limit_ns)
{
	struct client *client = cluster->operator_node->client;
	char *text = take_text(command);
	op_step_t step = { .code = STEP_PG_COMMAND, .value = bytes_of_string(text) };
	struct question question = {
		.to_pg = { .pg = { POOL_ID, seed }, .steps = { &step, 1 }, .done = pg_answered }
	};

	INVARIANT(client_submit(client, &question.to_pg) == 0);
	if (!sim_run_until_set(cluster->sim, &question.answered, limit_ns))
		client_cancel(client, &question.to_pg);
	free(text);
	return question.answer;
}

void operator_free(struct cluster *cluster)
{
	struct order *order, *next;

	TAILQ_FOREACH_SAFE(order, &cluster->orders, link, next)
		order_free(order);
}
