#include "mon/overview.h"

#include "mon/internal.h"

/* For free(). NULL unless this monitor leads. */
static char *own_overview(struct monitor *monitor)
{
	if (!monitor->leader || !monitor->state.map->epoch)
		return NULL;

	struct cluster_view view = leader_view(monitor->leader);
	json_t *overview = must(report_overview(&view));
	char *text = must(json_dumps(overview, JSON_COMPACT | JSON_REAL_PRECISION(14)));

	json_decref(overview);
	return text;
}

void overview_answer(struct monitor *monitor, struct connection *connection)
{
	char *text = own_overview(monitor);

	connection_send(connection, MSG_MON_COMMAND_REPLY,
			&(mon_command_reply_t){ .output = bytes_of_string(text) }, NULL);
	free(text);
}

void overview_cancel(struct overview_request *request)
{
	if (request->connection)
		connection_close(request->connection);
	request->connection = NULL;
}

static void on_answer(struct connection *connection, struct message *message)
{
	struct overview_request *request = connection_owner(connection);
	const mon_command_reply_t *reply = message->body;

	request->done(request,
		      message->type == MSG_MON_COMMAND_REPLY ? reply->output : (bytes_t){ 0 });
	overview_cancel(request);
}

static void on_closed(struct connection *connection, UNUSED int error, UNUSED const char *reason)
{
	struct overview_request *request = connection_owner(connection);

	request->connection = NULL;
	request->done(request, (bytes_t){ 0 });
}

/* On a connection of its own, so that Raft never waits behind it. */
void overview_fetch(struct monitor *monitor, struct overview_request *request)
{
	static const struct connection_handlers handlers = { .received = on_answer,
							     .closed = on_closed };
	const struct raft *raft = &monitor->quorum.raft;

	overview_cancel(request);
	if (raft->role == RAFT_LEADER || !raft_member(raft, raft->leader)) {
		char *text = own_overview(monitor);

		request->done(request, bytes_of_string(text));
		free(text);
		return;
	}
	request->connection = quorum_connect(
		&monitor->quorum, &raft_member(raft, raft->leader)->addr, &handlers, request);
	connection_send(request->connection, MSG_MON_COMMAND, &(mon_command_t){ 0 }, NULL);
}

void overview_set_url(struct monitor *monitor, const char *url)
{
	monitor->dashboard_url = url;
}
