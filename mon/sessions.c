/*
 * The connections of clients and OSDs. A session is sent maps and answers only as fast as it takes
 * them, so a slow one costs a position in the history and a bounded queue.
 */
#include <stdio.h>

#include "common/base/log.h"
#include "mon/session.h"

#define ALL_SERVICES_BYTES MIB(8)
#define IDLE_SESSION_NS SECONDS(30)

enum {
	MAX_QUEUED_COMMANDS = 64
};

struct request {
	uint64_t tid;
	uint32_t bytes;
	uint64_t read; /* the confirmation that it waits for, or 0 before one is asked for */
	struct command command;
	TAILQ_ENTRY(request) link;
};

static void set_busy(struct session *session, bool busy)
{
	struct monitor *monitor = session->monitor;

	if (busy && !session->busy)
		TAILQ_INSERT_TAIL(&monitor->busy_sessions, session, busy_link);
	if (!busy && session->busy)
		TAILQ_REMOVE(&monitor->busy_sessions, session, busy_link);
	session->busy = busy;
}

static bool is_full(const struct session *session)
{
	return session->request_count >= MAX_QUEUED_COMMANDS ||
	       session->request_bytes >= MAX_COMMAND_BYTES;
}

static void drop_request(struct session *session, struct request *request)
{
	TAILQ_REMOVE(&session->requests, request, link);
	session->request_count--;
	session->request_bytes -= request->bytes;
	command_free(&request->command);
	free(request);
}

static void forget_service(struct session *session)
{
	session->monitor->service_bytes -= session->service_bytes;
	session->service_bytes = 0;
	json_decref(session->service);
	session->service = NULL;
}

static void forget(struct session *session)
{
	struct monitor *monitor = session->monitor;
	struct request *request, *next;

	session_forget_osd(session);
	TAILQ_FOREACH_SAFE(request, &session->requests, link, next)
		drop_request(session, request);
	set_busy(session, false);
	TAILQ_REMOVE(&monitor->sessions, session, link);
	monitor->ordinary_sessions -= session->is_ordinary;
	forget_service(session);
	free(session);
}

static void close_session(struct session *session)
{
	connection_close(session->connection);
	forget(session);
}

static bool is_confirmed(struct monitor *monitor, uint64_t *read)
{
	if (!*read)
		*read = raft_begin_read(&monitor->quorum.raft);
	return raft_read_confirmed(&monitor->quorum.raft, *read);
}

static void turn_away(struct session *session, const mon_welcome_t *welcome)
{
	session->stage = SESSION_TURNED_AWAY;
	send_to(session, MSG_MON_WELCOME, welcome);
}

/* The welcome is a read too: a deposed leader would pass off an old map as the newest. */
static void answer_hello(struct session *session)
{
	struct monitor *monitor = session->monitor;
	const struct raft *raft = &monitor->quorum.raft;
	mon_welcome_t welcome = { .fsid = monitor->quorum.fsid };

	if (raft->role != RAFT_LEADER) {
		if (raft_member(raft, raft->leader))
			welcome.leader = raft_member(raft, raft->leader)->addr;
		turn_away(session, &welcome);
		return;
	}
	if (!monitor->leader || !monitor->state.map->epoch ||
	    !is_confirmed(monitor, &session->hello_read))
		return;
	session->instance = instance_of(&monitor->state.salt, bytes_of_string(session->entity),
					&session->nonce);
	welcome.instance = session->instance;
	welcome.hindrance = restore_judge_hello(&monitor->leader->restore, &monitor->state,
						session->osd, &session->hello);
	if (welcome.hindrance) {
		turn_away(session, &welcome);
		return;
	}
	if (restore_disowns(monitor->state.map, &session->hello))
		session->member.has_maps = 0;
	welcome.accepted = true;
	welcome.leader = raft->config.addr;
	if (session->osd != NO_OSD) {
		io_random(monitor->io, &session->member.key, sizeof(session->member.key));
		welcome.tree_key = session->member.key;
		welcome.tree_fanout = monitor->leader->tree.broadcast.fanout;
	}
	session->stage = SESSION_OPEN;
	session->member.has_maps = MIN(session->member.has_maps, monitor->state.map->epoch);
	send_to(session, MSG_MON_WELCOME, &welcome);
	session_send_maps(session);
	if (session->osd != NO_OSD)
		leader_osd_arrived(monitor->leader, session->osd);
}

static void answer_requests(struct session *session)
{
	struct monitor *monitor = session->monitor;
	struct request *request, *next;

	TAILQ_FOREACH(request, &session->requests, link)
		is_confirmed(monitor, &request->read);
	TAILQ_FOREACH_SAFE(request, &session->requests, link, next) {
		if (!has_room(session) || !is_confirmed(monitor, &request->read))
			return;
		mon_command_reply_t *reply = leader_run_command(
			monitor->leader, (request_id_t){ session->instance, request->tid },
			key_of(session), &request->command);

		if (!reply)
			return;
		send_to(session, MSG_MON_COMMAND_REPLY, reply);
		free(reply);

		bool was_full = is_full(session);

		drop_request(session, request);
		if (was_full && !is_full(session))
			connection_pause(session->connection, false);
	}
}

/* Its own command may have replaced its key, and deserves the answer that was committed. */
static void dismiss(struct session *session)
{
	const struct request *request = TAILQ_FIRST(&session->requests);
	const answer_t *answer =
		request ? state_answer(&session->monitor->state,
				       (request_id_t){ session->instance, request->tid })
			: NULL;

	if (answer)
		send_to(session, MSG_MON_COMMAND_REPLY,
			&(mon_command_reply_t){ request->tid, 0, session->member.has_maps,
						answer->status, answer->output });
	if (session->stage == SESSION_OPEN && session->osd != NO_OSD)
		leader_osd_left(session->monitor->leader, session->osd);
	if (session->monitor->leader)
		tree_root_remove(&session->monitor->leader->tree, &session->member);
	session->stage = SESSION_DISMISSED;
}

/* Returns whether anything is left to do. */
static bool serve(struct session *session)
{
	epoch_t newest = session->monitor->state.map->epoch;

	if (session->stage != SESSION_DISMISSED && !key_of(session))
		dismiss(session);
	if (session->stage == SESSION_GREETED)
		answer_hello(session);
	if (session->stage != SESSION_OPEN)
		return session->stage == SESSION_GREETED;
	if (session->has_tickets < newest && has_room(session))
		session_send_tickets(session);
	while (tree_member_served(&session->member) < newest && has_room(session))
		session_send_maps(session);
	if (MIN(tree_member_served(&session->member), session->has_tickets) < newest)
		return true;
	answer_requests(session);
	return session->request_count;
}

void sessions_serve(struct monitor *monitor)
{
	struct session *session, *next;

	if (monitor->leader)
		tree_root_spread(&monitor->leader->tree, &monitor->state);
	TAILQ_FOREACH_SAFE(session, &monitor->busy_sessions, busy_link, next)
		set_busy(session, serve(session));
}

static void wake(struct session *session)
{
	set_busy(session, true);
	io_defer(session->monitor->io, &session->monitor->step);
}

static void receive_hello(struct session *session, const mon_hello_t *hello)
{
	session->stage = SESSION_GREETED;
	session->nonce = hello->nonce;
	session->member.has_maps = hello->have;
	session->hello = *hello;
	session->hello_read = 0;
	session->wants_history = hello->wants_history;
	wake(session);
}

static void receive_command(struct session *session, const mon_command_t *command)
{
	struct request *request = NEW(struct request);

	request->tid = command->tid;
	command_parse(&request->command, command->json);
	TAILQ_INSERT_TAIL(&session->requests, request, link);
	request->bytes = command->json.length;
	session->request_count++;
	session->request_bytes += request->bytes;
	if (is_full(session))
		connection_pause(session->connection, true);
	wake(session);
}

static void receive_service(struct session *session, const mon_service_t *message)
{
	struct monitor *monitor = session->monitor;
	bytes_t json = message->json;

	forget_service(session);
	if (!(key_mon_caps(key_of(session), NULL) & CAP_READ) || json.length > MAX_SERVICE_BYTES ||
	    monitor->service_bytes + json.length > ALL_SERVICES_BYTES)
		return;
	session->service = json_from_peer(json, NULL);
	session->service_bytes = json.length;
	monitor->service_bytes += json.length;
	json_object_set_new(session->service, "gid", json_sprintf("%" PRIu64, session->instance));
}

json_t *sessions_services(const struct monitor *monitor)
{
	json_t *services = must(json_array());
	const struct session *session;

	TAILQ_FOREACH(session, &monitor->sessions, link)
		if (session->service)
			json_array_append(services, session->service);
	return services;
}

static void receive_ping(struct session *session, const mon_ping_t *ping)
{
	mon_ping_t echo = { .sequence = ping->sequence };

	if (session->stage == SESSION_OPEN && session->osd != NO_OSD) {
		echo.reported = (uint64_list_t){ session->member.reported, REPORT_KINDS };
		if (tree_root_take_ping(&session->monitor->leader->tree, &session->member, ping))
			wake(session);
	}
	if (has_room(session))
		send_to(session, MSG_MON_PING, &echo);
}

void session_expel(struct session *session, const struct error *reason)
{
	log_warn("closing the connection of %s: %s", session->entity, reason->text);
	close_session(session);
}

static int receive(struct session *session, const struct message *message, struct error *error)
{
	if (session->stage == SESSION_DISMISSED)
		return 0;
	if (!key_of(session)) {
		wake(session);
		return 0;
	}
	if (message->type == MSG_MON_HELLO && session->stage != SESSION_OPEN) {
		if (!has_room(session))
			return error_set(error, -ENOBUFS, "it asks again without reading answers");
		receive_hello(session, message->body);
		return 0;
	}
	if (message->type == MSG_MON_MAPS && session->osd != NO_OSD)
		return session_hear_history(session->monitor, message->body, error);
	if (message->type == MSG_MON_PING)
		receive_ping(session, message->body);
	/* Whatever comes before the welcome is repeated after it. */
	if (session->stage != SESSION_OPEN)
		return 0;
	if (message->type == MSG_MON_COMMAND)
		receive_command(session, message->body);
	else if (message->type == MSG_MON_SERVICE)
		receive_service(session, message->body);
	else if (session->osd != NO_OSD)
		return session_hear_osd(session, message, error);
	else if (message->type != MSG_MON_PING)
		return error_set(error, -EACCES, "it may not send %s", message_name(message->type));
	return 0;
}

/* Any monitor takes part, whether or not it leads. Returns whether the message was for this. */
static bool receive_gauge(struct session *session, const struct message *message)
{
	if (message->type != MSG_GAUGE_PROBE && message->type != MSG_GAUGE_ORDER)
		return false;

	const key_record_t *key = key_of(session);
	bool is_daemon = strcmp(session->entity, "mon.") == 0 || (key && session->osd != NO_OSD);
	struct error error;

	if (message->type == MSG_GAUGE_PROBE && is_daemon) {
		gauge_answer(session->connection, message);
	} else if (message->type == MSG_GAUGE_PROBE || !key ||
		   !(key_mon_caps(key, NULL) & CAP_ADMINISTER)) {
		error_set(&error, -EACCES, "it may not send %s", message_name(message->type));
		session_expel(session, &error);
	} else if (gauge_take_order(&session->monitor->gauge, session->connection, message->body)) {
		forget(session);
	}
	return true;
}

static void session_received(struct connection *connection, struct message *message)
{
	struct session *session = connection_owner(connection);
	struct error error;
	int err;

	session->heard_ns = awake_now(&session->monitor->clock);
	if (receive_gauge(session, message))
		return;
	if (strcmp(session->entity, "mon.") != 0) {
		err = receive(session, message, &error);
	} else if (message->type == MSG_MON_COMMAND && has_room(session)) {
		overview_answer(session->monitor, connection);
		err = 0;
	} else if (message->type == MSG_RAFT_ANNOUNCE) {
		err = quorum_hear(&session->monitor->quorum, message->body, &error);
	} else if (message->type != MSG_RAFT_HELLO) {
		err = error_set(&error, -EPROTO, "it began with %s", message_name(message->type));
	} else {
		err = quorum_accept(&session->monitor->quorum, connection, message->body, &error);
		if (!err)
			forget(session);
	}
	if (err == -ESTALE)
		close_session(session);
	else if (err)
		session_expel(session, &error);
}

static void session_closed(struct connection *connection, int error UNUSED, const char *reason)
{
	struct session *session = connection_owner(connection);

	log_debug("the session of %s ended: %s", session->entity, reason);
	forget(session);
}

/* Some places are kept, so that an administrator can come and revoke a key that takes them all. */
static void count_session(struct session *session)
{
	struct monitor *monitor = session->monitor;
	uint64_t most = monitor->options->ms_max_clients;
	const key_record_t *key = key_of(session);

	session->is_ordinary = key && session->osd == NO_OSD && !key_is_administrator(key);
	monitor->ordinary_sessions += session->is_ordinary;
	if (session->is_ordinary && monitor->ordinary_sessions > most - most / 16)
		close_session(session);
}

void sessions_accept(void *owner, struct connection *connection)
{
	static const struct connection_handlers handlers = { .received = session_received,
							     .closed = session_closed };
	struct monitor *monitor = owner;
	struct session *session = NEW(struct session);
	bytes_t entity = connection_identity(connection)->entity;
	const secret_t *secret = state_key(&monitor->state, entity);

	/* The key may have been replaced while the old one was being proved. */
	if (secret && key_fingerprint(secret) == connection_identity(connection)->serial)
		session->secret = *secret;
	else
		io_random(monitor->io, &session->secret, sizeof(session->secret));
	session->monitor = monitor;
	session->connection = connection;
	snprintf(session->entity, sizeof(session->entity), "%.*s", BYTES_ARG(entity));
	session->osd = entity_osd(entity);
	session->member = (struct tree_member){ .connection = connection, .osd = session->osd };
	session->heard_ns = awake_now(&monitor->clock);
	TAILQ_INIT(&session->requests);
	TAILQ_INSERT_TAIL(&monitor->sessions, session, link);
	connection_adopt(connection, &handlers, session);
	count_session(session);
}

void sessions_follow_map(struct monitor *monitor)
{
	struct session *session = TAILQ_FIRST(&monitor->busy_sessions);

	/* The first in line gets the next change, so sessions take turns at being first. */
	if (session)
		set_busy(session, false);
	TAILQ_FOREACH(session, &monitor->sessions, link)
		set_busy(session, true);
}

void sessions_tick(struct monitor *monitor)
{
	uint64_t now_ns = awake_now(&monitor->clock);
	struct session *session, *next;

	TAILQ_FOREACH_SAFE(session, &monitor->sessions, link, next)
		if (session->stage == SESSION_DISMISSED ||
		    now_ns - session->heard_ns > IDLE_SESSION_NS)
			close_session(session);
}

void sessions_close(struct monitor *monitor, bool all)
{
	struct session *session, *next;

	TAILQ_FOREACH_SAFE(session, &monitor->sessions, link, next) {
		session->hello_read = 0;
		if (all || session->stage == SESSION_OPEN)
			close_session(session);
	}
}
