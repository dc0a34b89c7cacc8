#include "mon/quorum.h"

#include "common/base/log.h"
#include "mon/state.h"

#define MAX_LINK_BACKLOG_BYTES MIB(4)

static int rank_of(const struct link *link)
{
	return (int)(link - link->quorum->links);
}

static void link_received(struct connection *connection, struct message *message)
{
	struct link *link = connection_owner(connection);
	struct quorum *quorum = link->quorum;

	link->working = connection;
	link->unanswered_ns = 0;
	raft_receive(&quorum->raft, rank_of(link), message->type, message->body,
		     awake_now(quorum->clock));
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

static void link_closed(struct connection *connection, int error UNUSED, const char *reason)
{
	struct link *link = connection_owner(connection);
	struct quorum *quorum = link->quorum;

	if (link->working == connection) {
		log_info("lost the connection to mon.%c: %s", 'a' + rank_of(link), reason);
		raft_link_lost(&quorum->raft, rank_of(link), awake_now(quorum->clock));
		io_defer(quorum->io, quorum->changed);
	}
	forget(link, connection);
	if (!link->outgoing && !link->incoming)
		link->unanswered_ns = 0;
}

static const struct connection_handlers link_handlers = { .received = link_received,
							  .closed = link_closed };

int quorum_accept(struct quorum *quorum, struct connection *connection, const raft_hello_t *hello,
		  struct error *error)
{
	const struct raft_config *config = &quorum->raft.config;

	if (memcmp(&hello->fsid, &quorum->fsid, sizeof(guid_t)) != 0)
		return error_set(error, -EINVAL, "it is of another cluster");
	if (hello->members != (uint32_t)config->members || hello->rank >= hello->members ||
	    hello->rank == (uint32_t)config->rank)
		return error_set(error, -EINVAL, "its mon_host differs from this monitor's");
	struct link *link = &quorum->links[hello->rank];

	link->quorum = quorum;
	drop(link, link->incoming);
	link->incoming = connection;
	connection_adopt(connection, &link_handlers, link);
	return 0;
}

struct connection *quorum_connect(struct quorum *quorum, int rank,
				  const struct connection_handlers *handlers, void *owner)
{
	identity_t identity = { .entity = bytes_of_string("mon.") };
	struct builder encoded = { 0 };
	credential_t credential = { must_encode(&identity_codec, &identity, &encoded),
				    quorum->secret };
	struct connection *connection =
		must(messenger_connect(quorum->messenger, &quorum->addrs[rank], LANE_CONTROL,
				       &credential, handlers, owner));

	builder_free(&encoded);
	return connection;
}

static struct connection *reach(struct quorum *quorum, int rank)
{
	struct link *link = &quorum->links[rank];

	if (link->working || link->outgoing)
		return link->working ? link->working : link->outgoing;
	const struct raft_config *config = &quorum->raft.config;

	link->quorum = quorum;
	link->outgoing = quorum_connect(quorum, rank, &link_handlers, link);
	connection_send(link->outgoing, MSG_RAFT_HELLO,
			&(raft_hello_t){ quorum->fsid, config->rank, config->members }, NULL);
	return link->outgoing;
}

static void send_output(struct quorum *quorum)
{
	raft_saved(&quorum->raft);
	FOR_EACH(message, quorum->output.messages) {
		struct connection *connection = reach(quorum, message->to);
		struct link *link = &quorum->links[message->to];
		bool is_request = message->type == MSG_RAFT_VOTE ||
				  message->type == MSG_RAFT_APPEND ||
				  message->type == MSG_RAFT_COPY;

		if (is_request && !link->unanswered_ns)
			link->unanswered_ns = awake_now(quorum->clock);
		if (connection_backlog(connection) < MAX_LINK_BACKLOG_BYTES)
			connection_send(connection, message->type, message->body, NULL);
	}
	raft_output_free(&quorum->output);
}

static void write_batch(struct io_work *work)
{
	struct quorum *quorum = container_of(work, struct quorum, write);

	quorum->write_result = kv_write(quorum->storage.kv, &quorum->batch, &quorum->write_error);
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

	for (struct link *link = quorum->links; link < quorum->links + MAX_MONS; link++) {
		if (!link->unanswered_ns || now_ns - link->unanswered_ns < patience_ns)
			continue;
		drop(link, link->outgoing);
		drop(link, link->incoming);
		link->unanswered_ns = 0;
	}
	raft_tick(&quorum->raft, now_ns);
}

void quorum_free(struct quorum *quorum)
{
	raft_output_free(&quorum->output);
	kv_batch_free(&quorum->batch);
	raft_free(&quorum->raft);
	storage_close(&quorum->storage);
}
