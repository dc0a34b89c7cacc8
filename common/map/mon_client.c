#include "common/map/mon_client.h"

#include <stdio.h>

#include "common/base/log.h"

#define TICK_NS MILLISECONDS(250)
#define STAGGER_NS MILLISECONDS(50)
#define RETRY_NS MILLISECONDS(25)
#define SLOW_RETRY_NS MILLISECONDS(500)

enum {
	/* Silence is counted in ticks, so that a stall of our own counts as one at most. */
	MAX_SILENT_TICKS = 6,
	QUICK_RETRIES = 200,
	MAX_CANDIDATES = 2 * MAX_MONS /* given, named as leaders, and found in maps */
};

enum answer {
	ANSWER_UNASKED,
	ANSWER_AWAITED,
	ANSWER_NONE,
	ANSWER_REJECTED,
	ANSWER_NOT_LEADER
};

/* One monitor, which is asked again and again for as long as there is no session. */
struct candidate {
	struct mon_client *client;
	addr_t addr;
	struct connection *connection;
	struct io_timer dial;
	uint32_t silent_ticks, failures;
	enum answer answer; /* its latest, in this hunt */
	char reason[128];
};

struct mon_client {
	struct mon_client_config config;
	struct builder identity;
	secret_t nonce;
	uint64_t instance, last_tid, pings, lost_since;

	struct candidate candidates[MAX_CANDIDATES], *leader;
	struct {
		struct candidate *items;
		uint32_t count;
	} mons; /* the candidates in use */
	bool rejection_told;
	struct io_timer tick;

	osdmap_t *map;
	epoch_t remembered;
	uint32_t remembered_pool;
	credential_t **tickets; /* by OSD */
	uint32_t ticket_count;
	TAILQ_HEAD(, mon_request) requests;
};

static void dial(struct io_timer *timer);

/* Hunting */

static void hang_up(struct candidate *candidate)
{
	if (candidate->connection)
		connection_close(candidate->connection);
	candidate->connection = NULL;
	io_timer_stop(candidate->client->config.io, &candidate->dial);
}

/* If there is no room, the last makes way that neither leads nor is one of `kept`. */
static struct candidate *add_candidate(struct mon_client *client, const addr_t *addr,
				       addr_list_t kept)
{
	struct candidate *added = NULL;

	FOR_EACH(known, client->mons) {
		if (addr_equal(&known->addr, addr))
			return known;
		if (known != client->leader && !addr_is_listed(kept, &known->addr))
			added = known;
	}
	if (added && client->mons.count == MAX_CANDIDATES)
		hang_up(added);
	else
		added = &client->candidates[client->mons.count++];
	*added = (struct candidate){ .client = client, .addr = *addr, .dial.fire = dial };
	return added;
}

static void learn_monitors(struct mon_client *client, addr_list_t mons)
{
	FOR_EACH(addr, mons)
		add_candidate(client, addr, mons);
}

/* Asks one monitor at once and the others soon after, so that a frozen one delays nothing much. */
static void hunt(struct mon_client *client, uint32_t first)
{
	client->leader = NULL;
	client->lost_since = io_now(client->config.io);
	client->rejection_told = false;
	for (uint32_t i = 0; i < client->mons.count; i++) {
		struct candidate *next = &client->candidates[(first + i) % client->mons.count];

		next->answer = ANSWER_UNASKED;
		next->failures = 0;
		io_timer_start(client->config.io, &next->dial, i * STAGGER_NS);
	}
}

/* Only a first question is hurried, so monitors that name each other cannot make us spin. */
static bool hurry(struct candidate *candidate)
{
	if (candidate->answer != ANSWER_UNASKED)
		return false;
	io_timer_start(candidate->client->config.io, &candidate->dial, 0);
	return true;
}

static void hurry_next(struct mon_client *client)
{
	FOR_EACH(candidate, client->mons)
		if (hurry(candidate))
			return;
}

/* Some of them may have been carried out, which is why this is not -EACCES. */
static void refuse_commands(struct mon_client *client)
{
	mon_command_reply_t reply = {
		.result = -EKEYREJECTED,
		.status = bytes_of_string("the monitors no longer accept this key"),
	};
	struct mon_request *request;
	uint64_t last_tid = client->last_tid;

	while ((request = TAILQ_FIRST(&client->requests)) && request->tid <= last_tid) {
		mon_client_cancel(client, request);
		request->done(request, &reply);
	}
}

/* A key that has worked is given up only on a majority's word, since one monitor may be behind. */
static void consider_rejection(struct mon_client *client)
{
	uint32_t answers[ANSWER_NOT_LEADER + 1] = { 0 };
	struct error reason;

	FOR_EACH(candidate, client->mons)
		answers[candidate->answer]++;

	bool all_heard = !answers[ANSWER_UNASKED] && !answers[ANSWER_AWAITED];
	bool decided = (all_heard && !client->instance) ||
		       answers[ANSWER_REJECTED] > client->mons.count / 2;

	if (!decided || !answers[ANSWER_REJECTED] || answers[ANSWER_NOT_LEADER] ||
	    !client->config.rejected)
		return;
	if (client->instance)
		refuse_commands(client);
	if (client->rejection_told)
		return;
	client->rejection_told = true;
	mon_client_explain(client, &reason);
	client->config.rejected(client->config.owner, -EACCES, reason.text);
}

static void fail(struct candidate *candidate, enum answer answer, const char *reason)
{
	struct mon_client *client = candidate->client;
	char addr[ADDR_TEXT_SIZE];
	size_t length = strlen(addr_format(&candidate->addr, addr));

	/* The messenger's reasons start with the address, which mon_client_explain gives anyway. */
	if (strncmp(reason, addr, length) == 0)
		reason += length + strspn(reason + length, ": ");
	snprintf(candidate->reason, sizeof(candidate->reason), "%s", reason);
	/* During an election every client asks again and again, which must not cost handshakes. */
	if (answer != ANSWER_NOT_LEADER || candidate == client->leader)
		hang_up(candidate);
	if (candidate == client->leader) {
		log_info("lost the leading monitor, %s: %s", addr, candidate->reason);
		hunt(client, (uint32_t)(candidate - client->candidates) + 1);
	}

	bool quick = answer != ANSWER_REJECTED && candidate->failures++ < QUICK_RETRIES;

	candidate->answer = answer;
	io_timer_start(client->config.io, &candidate->dial, quick ? RETRY_NS : SLOW_RETRY_NS);
	consider_rejection(client);
}

static void send_command(struct mon_client *client, const struct mon_request *request)
{
	mon_client_send(client, MSG_MON_COMMAND, &(mon_command_t){ request->tid, request->json });
}

static void begin_session(struct candidate *leader, const mon_welcome_t *welcome)
{
	struct mon_client *client = leader->client;
	struct mon_request *request;

	FOR_EACH(other, client->mons) {
		other->reason[0] = '\0';
		if (other != leader)
			hang_up(other);
	}
	client->leader = leader;
	client->lost_since = 0;
	client->rejection_told = false;
	client->instance = welcome->instance;
	client->config.fsid = welcome->fsid;
	TAILQ_FOREACH(request, &client->requests, link)
		send_command(client, request);
	if (client->config.heard)
		client->config.heard(client->config.owner,
				     &(struct message){ .type = MSG_MON_WELCOME, .body = welcome });
	if (client->config.connected)
		client->config.connected(client->config.owner);
}

static bool is_foreign(const struct mon_client *client, const guid_t *fsid)
{
	static const guid_t any;
	const guid_t *ours = &client->config.fsid;

	return memcmp(ours, &any, sizeof(any)) != 0 && memcmp(fsid, &any, sizeof(any)) != 0 &&
	       memcmp(ours, fsid, sizeof(any)) != 0;
}

static void hand_back_maps(struct candidate *candidate)
{
	mon_maps_t *history = candidate->client->config.recall(candidate->client->config.owner);

	if (history)
		connection_send(candidate->connection, MSG_MON_MAPS, history, NULL);
	free(history);
}

static void handle_welcome(struct candidate *candidate, const mon_welcome_t *welcome)
{
	struct mon_client *client = candidate->client;

	if (is_foreign(client, &welcome->fsid)) {
		fail(candidate, ANSWER_REJECTED, "it belongs to another cluster");
		hurry_next(client);
	} else if (welcome->accepted) {
		begin_session(candidate, welcome);
	} else if (welcome->hindrance == HINDRANCE_DISOWNED) {
		fail(candidate, ANSWER_REJECTED,
		     "it was restored without maps that this OSD has, which must be restarted");
	} else if (welcome->hindrance == HINDRANCE_OUTDATED) {
		fail(candidate, ANSWER_REJECTED,
		     "its maps are older than this OSD's; `tenure mon recover` gets them back");
	} else if (welcome->hindrance) {
		if (welcome->hindrance == HINDRANCE_WANTS_MAPS && client->config.recall)
			hand_back_maps(candidate);
		fail(candidate, ANSWER_NOT_LEADER, "it was restored, and waits for the OSDs' maps");
	} else if (welcome->leader.port) {
		fail(candidate, ANSWER_NOT_LEADER, "it follows another monitor");
		hurry(add_candidate(client, &welcome->leader, (addr_list_t){ 0 }));
	} else {
		fail(candidate, ANSWER_NOT_LEADER, "it has no quorum");
		hurry_next(client);
	}
}

/* The session */

static void adopt_map(struct mon_client *client, osdmap_t *map, bytes_t increment)
{
	osdmap_t *old = client->map;

	client->map = map;
	client->config.map(client->config.owner, map, increment);
	free(old);
}

static int handle_maps(struct mon_client *client, const mon_maps_t *maps)
{
	static const osdmap_t none;
	osdmap_t *map;
	int err;

	if (maps->full.length) {
		if ((err = osdmap_decode(maps->full, &map)))
			return err;
		if (client->map && map->epoch <= client->map->epoch)
			free(map);
		else
			adopt_map(client, map, (bytes_t){ 0 });
	}

	epoch_t epoch = maps->after;

	FOR_EACH(increment, maps->increments) {
		epoch++;
		if (client->map && epoch <= client->map->epoch)
			continue;
		if ((err = osdmap_apply_encoded(client->map ? client->map : &none, *increment,
						&map)))
			return err;
		adopt_map(client, map, client->map ? *increment : (bytes_t){ 0 });
	}
	if (!client->map || client->map->epoch < maps->newest)
		return 0;
	/* One that came by a relay or a translated address cannot use the monitors' own. */
	if (addr_is_listed(client->map->cluster.mons, &client->leader->addr))
		learn_monitors(client, client->map->cluster.mons);
	if (client->config.caught_up)
		client->config.caught_up(client->config.owner, maps->oldest);
	return 0;
}

static int keep_ticket(struct mon_client *client, const osd_ticket_t *ticket)
{
	uint32_t osd = (uint32_t)ticket->osd;

	if (osd >= MAX_OSDS)
		return -EBADMSG;
	if (osd >= client->ticket_count) {
		uint32_t count = 2 * osd + 1;
		credential_t **tickets = reallocarray(client->tickets, count, sizeof(*tickets));

		if (!tickets)
			return -ENOMEM;
		client->tickets = tickets;
		while (client->ticket_count < count)
			tickets[client->ticket_count++] = NULL;
	}

	credential_t *credential = codec_clone(&credential_codec, &ticket->credential);

	if (!credential)
		return -ENOMEM;
	free(client->tickets[osd]);
	client->tickets[osd] = credential;
	return 0;
}

static int handle_tickets(struct mon_client *client, const mon_tickets_t *tickets)
{
	FOR_EACH(ticket, tickets->tickets) {
		int err = keep_ticket(client, ticket);

		if (err)
			return err;
	}
	return 0;
}

static void handle_reply(struct mon_client *client, const mon_command_reply_t *reply)
{
	struct mon_request *request;

	TAILQ_FOREACH(request, &client->requests, link) {
		if (request->tid == reply->tid) {
			mon_client_cancel(client, request);
			request->done(request, reply);
			return;
		}
	}
}

static void fail_on(struct candidate *candidate, enum message_type type, int err)
{
	struct error reason;

	error_set_errno(&reason, err, "cannot use its %s", message_name(type));
	fail(candidate, ANSWER_NONE, reason.text);
}

void mon_client_take_maps(struct mon_client *client, const mon_maps_t *maps)
{
	int err = handle_maps(client, maps);

	if (err)
		fail_on(client->leader, MSG_MON_MAPS, err);
}

static void received(struct connection *connection, struct message *message)
{
	struct candidate *candidate = connection_owner(connection);
	struct mon_client *client = candidate->client;
	int err = 0;

	candidate->silent_ticks = 0;
	if (message->type == MSG_MON_WELCOME) {
		handle_welcome(candidate, message->body);
	} else if (candidate != client->leader) {
		err = -EPROTO;
	} else if (message->type == MSG_MON_MAPS) {
		err = handle_maps(client, message->body);
	} else if (message->type == MSG_MON_TICKETS) {
		err = handle_tickets(client, message->body);
	} else if (message->type == MSG_MON_COMMAND_REPLY) {
		handle_reply(client, message->body);
	} else if (message->type == MSG_NODE_GRANTS && client->config.granted) {
		client->config.granted(client->config.owner, message->body);
	} else if (client->config.heard) {
		client->config.heard(client->config.owner, message);
	}
	if (err)
		fail_on(candidate, message->type, err);
}

static void advanced(struct connection *connection)
{
	((struct candidate *)connection_owner(connection))->silent_ticks = 0;
}

static void closed(struct connection *connection, int error, const char *reason)
{
	struct candidate *candidate = connection_owner(connection);

	candidate->connection = NULL;
	fail(candidate, error == -EACCES ? ANSWER_REJECTED : ANSWER_NONE, reason);
	hurry_next(candidate->client);
}

static void dial(struct io_timer *timer)
{
	static const struct connection_handlers handlers = { .received = received,
							     .advanced = advanced,
							     .closed = closed };
	struct candidate *candidate = container_of(timer, struct candidate, dial);
	struct mon_client *client = candidate->client;
	credential_t credential = { builder_bytes(&client->identity), client->config.key.secret };
	const osdmap_t *map = client->map;
	mon_hello_t hello = { .nonce = client->nonce,
			      .have = map ? map->epoch : 0,
			      .restored_at = map ? map->cluster.restored_at : 0,
			      .remembered = MAX(client->remembered, map ? map->epoch : 0),
			      .last_pool = MAX(client->remembered_pool,
					       map ? map->cluster.last_pool : 0),
			      .wants_history = client->config.wants_history };

	if (candidate->answer == ANSWER_UNASKED)
		candidate->answer = ANSWER_AWAITED;
	candidate->silent_ticks = 0;
	if (!candidate->connection)
		candidate->connection =
			messenger_connect(client->config.messenger, &candidate->addr, LANE_CONTROL,
					  &credential, &handlers, candidate);
	if (candidate->connection)
		connection_send(candidate->connection, MSG_MON_HELLO, &hello, NULL);
	else
		fail(candidate, ANSWER_NONE, "out of memory");
}

void mon_client_ping(struct mon_client *client)
{
	mon_ping_t ping = { .sequence = ++client->pings };

	if (client->config.fill_ping)
		client->config.fill_ping(client->config.owner, &ping);
	mon_client_send(client, MSG_MON_PING, &ping);
}

static void tick(struct io_timer *timer)
{
	struct mon_client *client = container_of(timer, struct mon_client, tick);

	io_timer_start(client->config.io, timer, TICK_NS);
	FOR_EACH(candidate, client->mons)
		if (candidate->connection && ++candidate->silent_ticks > MAX_SILENT_TICKS)
			fail(candidate, ANSWER_NONE, "it does not answer");
	mon_client_ping(client);
}

int mon_client_create(const struct mon_client_config *config, struct mon_client **created)
{
	if (!config->mons.count || config->mons.count > MAX_MONS)
		return -EINVAL;

	struct mon_client *client = calloc(1, sizeof(*client));
	identity_t identity = { .entity = bytes_of_string(config->key.entity),
				.serial = key_fingerprint(&config->key.secret) };

	if (!client)
		return -ENOMEM;
	client->config = *config;
	client->mons.items = client->candidates;
	client->tick.fire = tick;
	TAILQ_INIT(&client->requests);
	if (codec_encode(&identity_codec, &identity, &client->identity)) {
		mon_client_destroy(client);
		return -ENOMEM;
	}
	io_random(config->io, &client->nonce, sizeof(client->nonce));
	learn_monitors(client, config->mons);
	io_timer_start(config->io, &client->tick, TICK_NS);
	hunt(client, 0);
	*created = client;
	return 0;
}

void mon_client_destroy(struct mon_client *client)
{
	if (!client)
		return;
	FOR_EACH(candidate, client->mons)
		hang_up(candidate);
	io_timer_stop(client->config.io, &client->tick);
	for (uint32_t i = 0; i < client->ticket_count; i++)
		free(client->tickets[i]);
	free(client->tickets);
	free(client->map);
	builder_free(&client->identity);
	explicit_bzero(&client->config.key, sizeof(client->config.key));
	free(client);
}

void mon_client_remember(struct mon_client *client, const osdmap_t *map)
{
	client->remembered = map->epoch;
	client->remembered_pool = map->cluster.last_pool;
	learn_monitors(client, map->cluster.mons);
	hunt(client, 0);
}

const osdmap_t *mon_client_map(const struct mon_client *client)
{
	return client->map;
}

const credential_t *mon_client_ticket(const struct mon_client *client, osd_id_t osd)
{
	return (uint32_t)osd < client->ticket_count ? client->tickets[osd] : NULL;
}

struct connection *mon_client_dial(const struct mon_client *client, const gauge_end_t *daemon,
				   const struct connection_handlers *handlers, void *owner)
{
	credential_t own = { builder_bytes(&client->identity), client->config.key.secret };
	const credential_t *ticket = mon_client_ticket(client, daemon->osd);

	if (ticket && client->map && osdmap_is_up(client->map, daemon->osd))
		return messenger_connect(client->config.messenger,
					 &osdmap_osd(client->map, daemon->osd)->addr, LANE_DATA,
					 ticket, handlers, owner);
	FOR_EACH(known, client->mons)
		if (daemon->osd == NO_OSD && addr_equal(&known->addr, &daemon->monitor))
			return messenger_connect(client->config.messenger, &known->addr, LANE_DATA,
						 &own, handlers, owner);
	return NULL;
}

uint64_t mon_client_instance(const struct mon_client *client)
{
	return client->instance;
}

uint64_t mon_client_lost_since(const struct mon_client *client)
{
	return client->lost_since;
}

bool mon_client_is_rejected(const struct mon_client *client)
{
	return client->rejection_told;
}

void mon_client_explain(const struct mon_client *client, struct error *reason)
{
	size_t used = 0;

	for (uint32_t i = 0; i < client->mons.count && used < sizeof(reason->text); i++) {
		const struct candidate *candidate = &client->candidates[i];
		const char *state = candidate->reason[0] ? candidate->reason : "no answer yet";
		char addr[ADDR_TEXT_SIZE];

		if (client->leader)
			state = candidate == client->leader ? "it leads" : "not asked";
		used += (size_t)snprintf(reason->text + used, sizeof(reason->text) - used,
					 "%s%s: %s", i ? "; " : "",
					 addr_format(&candidate->addr, addr), state);
	}
}

void mon_client_send(struct mon_client *client, enum message_type type, const void *body)
{
	if (client->leader)
		connection_send(client->leader->connection, type, body, NULL);
}

void mon_client_command(struct mon_client *client, struct mon_request *request)
{
	request->tid = ++client->last_tid;
	TAILQ_INSERT_TAIL(&client->requests, request, link);
	send_command(client, request);
}

void mon_client_cancel(struct mon_client *client, struct mon_request *request)
{
	if (request->tid)
		TAILQ_REMOVE(&client->requests, request, link);
	request->tid = 0;
}
