#include "mon/quorum.h"

#include "common/base/log.h"
#include "mon/state.h"

#define MAX_LINK_BACKLOG_BYTES MIB(4)

static struct link *link_to(struct quorum *quorum, member_id_t member);

static void note_address(struct quorum *quorum, const raft_announce_t *announce)
{
	if (member_is_valid(announce->id) && announce->id != quorum->raft.config.self)
		link_to(quorum, announce->id)->addr = announce->addr;
}

static void link_received(struct connection *connection, struct message *message)
{
	struct link *link = connection_owner(connection);
	struct quorum *quorum = link->quorum;

	link->working = connection;
	link->unanswered_ns = 0;
	raft_receive(&quorum->raft, link->member, message->type, message->body,
		     awake_now(quorum->clock));
	if (message->type == MSG_RAFT_ANNOUNCE)
		note_address(quorum, message->body);
	io_defer(quorum->io, quorum->changed);
}

static void forget(struct link *link, const struct connection *connection)
{
	if (link->outgoing == connection)
		link->outgoing = NULL;
	if (link->incoming == connection)
		link->incoming = NULL;
	if (link->working == connection)
		link->working = NULL;
}

static void drop(struct link *link, struct connection *connection)
{
	if (!connection)
		return;
	forget(link, connection);
	connection_close(connection);
}

/* A link to one that is no member makes way. */
static struct link *link_to(struct quorum *quorum, member_id_t member)
{
	struct link *link;

	for (link = quorum->links; link < quorum->links + ARRAY_SIZE(quorum->links); link++)
		if (link->quorum && link->member == member)
			return link;
	do
		link = &quorum->links[quorum->next_link++ % ARRAY_SIZE(quorum->links)];
	while (link->quorum && raft_member(&quorum->raft, link->member));
	drop(link, link->outgoing);
	drop(link, link->incoming);
	*link = (struct link){ .quorum = quorum, .member = member };
	return link;
}

static void link_closed(struct connection *connection, int error UNUSED, const char *reason)
{
	struct link *link = connection_owner(connection);
	struct quorum *quorum = link->quorum;

	if (link->working == connection) {
		log_info("lost the connection to mon.%c: %s", MON_LETTER(link->member), reason);
		raft_link_lost(&quorum->raft, link->member, awake_now(quorum->clock));
		io_defer(quorum->io, quorum->changed);
	} else if (link->outgoing == connection) {
		link->addr = (addr_t){ 0 };
	}
	forget(link, connection);
	if (!link->outgoing && !link->incoming)
		link->unanswered_ns = 0;
}

static const struct connection_handlers link_handlers = { .received = link_received,
							  .closed = link_closed };

static int check_caller(const struct quorum *quorum, const guid_t *fsid, member_id_t from,
			struct error *error)
{
	if (memcmp(fsid, &quorum->fsid, sizeof(guid_t)) != 0)
		return error_set(error, -EINVAL, "it is of another cluster");
	if (!member_is_valid(from) || from == quorum->raft.config.self)
		return error_set(error, -EINVAL, "it runs on a copy of this monitor's store");
	return 0;
}

/*
 * One that asks for this monitor's earlier store may be of a quorum that was given up for lost.
 * With a leader of their own those never announce themselves, and must be dismissed all the same.
 */
int quorum_accept(struct quorum *quorum, struct connection *connection, const raft_hello_t *hello,
		  struct error *error)
{
	if (hello->to != quorum->raft.config.self) {
		int err = quorum_hear(quorum, &hello->from, error);

		return err ? err
			   : error_set(error, -ESTALE,
				       "it wants another store than this monitor's");
	}
	int err = check_caller(quorum, &hello->from.fsid, hello->from.id, error);

	if (err)
		return err;
	struct link *link = link_to(quorum, hello->from.id);

	drop(link, link->incoming);
	link->incoming = connection;
	link->addr = hello->from.addr;
	connection_adopt(connection, &link_handlers, link);
	return 0;
}

int quorum_hear(struct quorum *quorum, const raft_announce_t *announce, struct error *error)
{
	int err = check_caller(quorum, &announce->fsid, announce->id, error);

	if (err)
		return err;
	note_address(quorum, announce);
	raft_receive(&quorum->raft, announce->id, MSG_RAFT_ANNOUNCE, announce,
		     awake_now(quorum->clock));
	io_defer(quorum->io, quorum->changed);
	return 0;
}

struct connection *quorum_connect(struct quorum *quorum, const addr_t *addr,
				  const struct connection_handlers *handlers, void *owner)
{
	identity_t identity = { .entity = bytes_of_string("mon.") };
	struct builder encoded = { 0 };
	credential_t credential = { must_encode(&identity_codec, &identity, &encoded),
				    quorum->secret };
	struct connection *connection = must(messenger_connect(
		quorum->messenger, addr, LANE_CONTROL, &credential, handlers, owner));

	builder_free(&encoded);
	return connection;
}

/* NULL if its address is unknown. */
static struct connection *reach(struct quorum *quorum, struct link *link)
{
	const raft_member_t *member = raft_member(&quorum->raft, link->member);
	raft_hello_t hello = { raft_describe_self(&quorum->raft), link->member };

	if (link->working || link->outgoing)
		return link->working ? link->working : link->outgoing;
	if (!link->addr.port && !member)
		return NULL;
	link->outgoing = quorum_connect(quorum, link->addr.port ? &link->addr : &member->addr,
					&link_handlers, link);
	hello.from.fsid = quorum->fsid;
	connection_send(link->outgoing, MSG_RAFT_HELLO, &hello, NULL);
	return link->outgoing;
}

static void send_if_room(struct connection *connection, enum message_type type, const void *body)
{
	if (connection && connection_backlog(connection) < MAX_LINK_BACKLOG_BYTES)
		connection_send(connection, type, body, NULL);
}

static void herald_received(struct connection *connection UNUSED, struct message *message UNUSED)
{
}

static void herald_closed(struct connection *connection, int error UNUSED, const char *reason)
{
	log_debug("cannot announce this monitor: %s", reason);
	((struct herald *)connection_owner(connection))->connection = NULL;
}

static void dismiss_heralds(struct quorum *quorum)
{
	for (size_t i = 0; i < ARRAY_SIZE(quorum->heralds); i++) {
		if (quorum->heralds[i].connection)
			connection_close(quorum->heralds[i].connection);
		quorum->heralds[i].connection = NULL;
	}
}

static void announce_at(struct quorum *quorum, struct herald *herald, const addr_t *addr,
			const raft_announce_t *announce)
{
	static const struct connection_handlers handlers = { .received = herald_received,
							     .closed = herald_closed };

	if (addr_equal(addr, &announce->addr))
		return;
	if (herald->connection && !addr_equal(addr, &herald->addr)) {
		connection_close(herald->connection);
		herald->connection = NULL;
	}
	herald->addr = *addr;
	if (!herald->connection)
		herald->connection = quorum_connect(quorum, addr, &handlers, herald);
	send_if_room(herald->connection, MSG_RAFT_ANNOUNCE, announce);
}

/* To `mon_host` too, which an operator can correct when no member is where the roster says. */
static void announce_everywhere(struct quorum *quorum, raft_announce_t *announce)
{
	struct herald *herald = quorum->heralds;

	announce->fsid = quorum->fsid;
	quorum->announced_ns = awake_now(quorum->clock);
	FOR_EACH(addr, quorum->mon_host)
		announce_at(quorum, herald++, addr, announce);
	FOR_EACH(member, quorum->raft.roster)
		if (!addr_is_listed((addr_list_t){ quorum->mon_host.items, quorum->mon_host.count },
				    &member->addr))
			announce_at(quorum, herald++, &member->addr, announce);
}

static void send_output(struct quorum *quorum)
{
	raft_saved(&quorum->raft);
	FOR_EACH(message, quorum->output.messages) {
		if (message->to == NO_MEMBER) {
			announce_everywhere(quorum, message->body);
			continue;
		}
		struct link *link = link_to(quorum, message->to);
		bool is_request = message->type == MSG_RAFT_VOTE ||
				  message->type == MSG_RAFT_APPEND ||
				  message->type == MSG_RAFT_COPY;

		if (is_request && !link->unanswered_ns)
			link->unanswered_ns = awake_now(quorum->clock);
		send_if_room(reach(quorum, link), message->type, message->body);
	}
	raft_output_free(&quorum->output);
}

static void write_batch(struct io_work *work)
{
	struct quorum *quorum = container_of(work, struct quorum, write);

	quorum->write_result =
		storage_write(&quorum->storage, &quorum->batch, &quorum->write_error);
}

static void batch_written(struct io_work *work)
{
	struct quorum *quorum = container_of(work, struct quorum, write);

	kv_batch_free(&quorum->batch);
	quorum->batch = (struct kv_batch){ 0 };
	quorum->writing = false;
	if (!quorum->write_result)
		send_output(quorum);
	io_defer(quorum->io, quorum->changed);
}

void quorum_flush(struct quorum *quorum)
{
	if (quorum->writing || quorum->write_result)
		return;
	raft_take_output(&quorum->raft, &quorum->output);
	if (!raft_output_saves(&quorum->output)) {
		send_output(quorum);
		return;
	}
	storage_prepare(&quorum->storage, &quorum->raft.log, &quorum->output, &quorum->batch);
	quorum->writing = true;
	quorum->write = (struct io_work){ .run = write_batch, .done = batch_written };
	io_work(quorum->io, &quorum->write);
}

/* After a long partition, TCP's own retries are minutes apart. A new connection is faster. */
void quorum_tick(struct quorum *quorum)
{
	uint64_t now_ns = awake_now(quorum->clock);
	uint64_t patience_ns = MAX(2 * quorum->raft.config.election_timeout_ns, SECONDS(1));

	for (struct link *link = quorum->links; link < quorum->links + ARRAY_SIZE(quorum->links);
	     link++) {
		if (!link->unanswered_ns || now_ns - link->unanswered_ns < patience_ns)
			continue;
		drop(link, link->outgoing);
		drop(link, link->incoming);
		link->unanswered_ns = 0;
	}
	if (now_ns - quorum->announced_ns > patience_ns)
		dismiss_heralds(quorum);
	raft_tick(&quorum->raft, now_ns);
}

void quorum_free(struct quorum *quorum)
{
	raft_output_free(&quorum->output);
	kv_batch_free(&quorum->batch);
	raft_free(&quorum->raft);
	storage_close(&quorum->storage);
}
