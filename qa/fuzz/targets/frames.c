/* A stream of frames with the right checksums, unless an input says otherwise, at a listener. */
#include <jansson.h>

#include "common/base/crc32c.h"
#include "common/msg/connection.h"
#include "qa/fuzz/fuzz.h"
#include "qa/sim/cluster/plain_handshake.h"
#include "qa/sim/sim.h"

enum {
	MOST_DATA_BYTES = 64 << 10
};

/* The `lies` are mixed into what would be right. */
#define PIECE_FIELDS(F, T)          \
	F(T, bytes, body)           \
	F(T, uint32_list, lies)     \
	F(T, bytes, then) /* raw */ \
	F(T, uint64, sequence)      \
	F(T, uint32, data_length)   \
	F(T, uint16, type)          \
	F(T, uint8, kind)           \
	F(T, uint8, cleared)        \
	F(T, flag, waits)
CODEC_STRUCT(piece, PIECE_FIELDS);

const struct codec *const fuzz_input_codec = &piece_list_codec;

static void received(struct connection *connection, struct message *message)
{
	const struct codec *codec = message_codec(message->type);
	void *clone = must(codec_clone(codec, message->body));

	json_decref(must(codec_to_json(codec, clone)));
	connection_send(connection, message->type, clone, &message->data);
	free(clone);
}

static void ignored(struct connection *connection UNUSED, struct message *message UNUSED)
{
}

static void closed(struct connection *connection, int error UNUSED, const char *reason UNUSED)
{
	*(struct connection **)connection_owner(connection) = NULL;
}

static int find_key(void *owner UNUSED, const identity_t *identity UNUSED, bytes_t encoded UNUSED,
		    secret_t *key)
{
	*key = (secret_t){ 0 };
	return 0;
}

static void accepted(void *owner, struct connection *connection)
{
	static const struct connection_handlers handlers = { .received = received,
							     .closed = closed };

	connection_adopt(connection, &handlers, owner);
}

static uint32_t lie(const piece_t *piece, uint32_t which)
{
	return which < piece->lies.count ? piece->lies.items[which] : 0;
}

static void append_piece(struct builder *stream, const piece_t *piece)
{
	static const uint8_t data[MOST_DATA_BYTES];
	uint32_t length = MIN(piece->data_length, sizeof(data));
	uint32_t trailer = htole32(crc32c(0, data, length) ^ lie(piece, 2));
	struct prefix prefix = {
		.type = piece->type,
		.body_length = piece->body.length ^ lie(piece, 0),
		.data_length = piece->data_length,
		.body_crc = crc32c(0, piece->body.data, piece->body.length) ^ lie(piece, 1),
		.sequence = piece->sequence,
		.kind = piece->kind,
		.cleared = piece->cleared,
	};

	prefix_store(&prefix, must(builder_extend(stream, PREFIX_BYTES)));
	if (piece->kind < FRAME_ANNOUNCEMENT) {
		builder_append(stream, piece->body.data, piece->body.length);
		builder_append(stream, data, length);
		builder_append(stream, &trailer, length ? sizeof(trailer) : 0);
	}
	builder_append(stream, piece->then.data, piece->then.length);
}

/* Past the sender's own framing, straight into its socket. */
static void pour(struct sim *sim, struct connection **sender, const piece_t *piece)
{
	struct builder stream = { 0 };

	append_piece(&stream, piece);
	for (size_t sent = 0, tries = 0;
	     *sender && (*sender)->socket && sent < stream.length && tries < 100; tries++) {
		struct iovec rest = { stream.data + sent, stream.length - sent };
		ssize_t length = io_send((*sender)->socket, &rest, 1);

		sent += MAX(length, 0);
		if (sent < stream.length || piece->waits)
			sim_run_for(sim, MILLISECONDS(5));
	}
	builder_free(&stream);
}

void fuzz_run(const void *input)
{
	static const struct connection_handlers handlers = { .received = ignored,
							     .closed = closed };
	const piece_list_t *pieces = input;
	struct sim *sim = sim_new(pieces->count);
	struct sim_machine *machine = sim_add_machine(sim);
	struct sim_process *process = sim_spawn(machine, "both ends");
	struct messenger_config config = { .io = sim_io(process),
					   .handshake = &plain_handshake,
					   .settings.eager_bytes = KIB(32),
					   .credit_bytes = MIB(1),
					   .client_message_bytes = MIB(4) };
	identity_t identity = { .entity = bytes_of_string("client.a") };
	struct connection *sender, *receiver;
	struct builder encoded = { 0 };
	addr_t addr = sim_addr(machine, 0);
	struct messenger *messenger;

	INVARIANT(!codec_encode(&identity_codec, &identity, &encoded));
	INVARIANT(!messenger_create(&config, &messenger, NULL));
	INVARIANT(!messenger_listen(messenger, &addr,
				    &(struct listener_config){ &receiver, find_key, accepted },
				    NULL));
	sender = messenger_connect(messenger, &addr, LANE_DATA,
				   &(credential_t){ .identity = builder_bytes(&encoded) },
				   &handlers, &sender);
	sim_run_for(sim, MILLISECONDS(50));
	INVARIANT(sender && sender->state == CONNECTION_OPEN);
	FOR_EACH(piece, *pieces)
		pour(sim, &sender, piece);
	sim_run_for(sim, MILLISECONDS(50));
	sim_kill(process);
	messenger_destroy(messenger);
	sim_free(sim);
	builder_free(&encoded);
}

void fuzz_make_seeds(void)
{
	struct arena *arena = must(arena_new());

	for (unsigned type = 0; type < MSG_TYPES; type++) {
		const struct codec *codec = message_codec(type);

		if (!codec)
			continue;

		void *value = fuzz_full_value(codec, arena);
		piece_t whole = { .type = type, .body = fuzz_encode(codec, value), .waits = true };
		piece_t pieces[] = { whole, whole, whole, { .kind = FRAME_NOTE } };

		pieces[0].data_length = type % 2 ? 100 : LARGE_DATA_BYTES;
		pieces[1].kind = FRAME_ANNOUNCEMENT;
		pieces[2].kind = FRAME_RENDEZVOUS;
		pieces[1].data_length = pieces[2].data_length = KIB(40);
		fuzz_add_seed(&(piece_list_t){ pieces, ARRAY_SIZE(pieces) });
	}
	arena_free(arena);
}
