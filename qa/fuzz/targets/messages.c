/* Messages from a client and from OSDs, at a running cluster. The seeds are its own traffic. */
#include "common/msg/frame.h"
#include "osd/daemon.h"
#include "qa/fuzz/cluster.h"
#include "qa/fuzz/fuzz.h"

enum {
	MOST_DATA_BYTES = 256 << 10,
	MOST_WAIT_MS = 100 /* in one input */
};

enum route {
	CLIENT_TO_OSD,
	CLIENT_TO_MONITOR,
	OSD_TO_MONITOR,
	OSD_TO_OSD,
	RESTART_OSD,
	ROUTES
};

#define SENDING_FIELDS(F, T)                                    \
	F(T, uint8, route)                                      \
	F(T, flag, second) /* the OSD that is meant is osd.1 */ \
	F(T, uint16, type)                                      \
	F(T, bytes, body)                                       \
	F(T, uint32, data_length)                               \
	F(T, uint8, wait_ms)
CODEC_STRUCT(sending, SENDING_FIELDS);

const struct codec *const fuzz_input_codec = &sending_list_codec;

static void send_to_peer(const struct osd *osd, enum message_type type, const void *body,
			 const struct chain *data)
{
	const osd_info_t *peer =
		osd->service.map ? osdmap_osd(osd->service.map, !osd->service.self.osd) : NULL;

	if (peer && type > MSG_GROUP_CLIENT)
		peers_send(osd->service.peers, (incarnation_t){ peer->osd, peer->up_from },
			   LANE_DATA, type, body, data);
}

static void send_on(struct stage *stage, const sending_t *sending, const void *body,
		    const struct chain *data)
{
	struct osd *osd = stage->osds[sending->second];
	struct guest *admin = stage->admin;

	switch (sending->route % ROUTES) {
	case CLIENT_TO_OSD:
		if ((admin->connection && admin->dialled == sending->second) ||
		    !guest_dial(admin, sending->second, NULL))
			connection_send(admin->connection, sending->type, body, data);
		break;
	case CLIENT_TO_MONITOR:
		mon_client_send(admin->monitor, sending->type, body);
		break;
	case OSD_TO_MONITOR:
		if (osd)
			mon_client_send(osd->mon, sending->type, body);
		break;
	case OSD_TO_OSD:
		if (osd)
			send_to_peer(osd, sending->type, body, data);
		break;
	default:
		stage_restart_osd(stage, sending->second);
	}
}

/* Or a request would be taken for a repeat of one in an earlier input. */
static void renumber(osd_op_t *op, unsigned turn)
{
	op->tid += (uint64_t)turn << 16;
	op->oldest_tid += (uint64_t)turn << 16;
}

static void perform(struct stage *stage, const sending_t *sending, unsigned turn)
{
	static const uint8_t filler[MOST_DATA_BYTES] = { 1, 2, 3 };
	const struct codec *codec = message_codec(sending->type);
	struct arena *arena = must(arena_new());
	void *body = codec ? must(arena_alloc(arena, codec->size)) : NULL;
	struct chain data = { 0 };

	if (sending->data_length)
		INVARIANT(!chain_append_copy(&data, filler,
					     MIN(sending->data_length, sizeof(filler))));
	if (codec && !codec_decode(codec, sending->body, arena, body)) {
		if (sending->type == MSG_OSD_OP)
			renumber(body, turn);
		send_on(stage, sending, body, &data);
	}
	chain_clear(&data);
	arena_free(arena);
}

void fuzz_run(const void *input)
{
	const sending_list_t *sendings = input;
	unsigned turn;
	struct stage *stage = fuzz_cluster_take(input, &turn);

	for (uint32_t i = 0, left_ms = MOST_WAIT_MS; i < MIN(sendings->count, MOST_INPUT_ITEMS);
	     i++) {
		uint32_t wait_ms = MIN(sendings->items[i].wait_ms, left_ms);

		/* A restart takes long, so only the first may be one. */
		if (i && sendings->items[i].route % ROUTES == RESTART_OSD)
			continue;
		perform(stage, &sendings->items[i], turn);
		sim_run_for(stage->sim, MILLISECONDS(wait_ms));
		left_ms -= wait_ms;
	}
	fuzz_cluster_leave();
}

/* Seeds. The linker sends every call of frame_new here. */

static struct stage *recorded;
static sending_list_t recording;

static void record(enum message_type type, const void *body, const struct chain *data)
{
	const struct sim_process *sender = sim_current(recorded->sim);
	osd_id_t osd = sender ? entity_osd(bytes_of_string(sim_name(sender))) : NO_OSD;
	sending_t sending = { .second = osd == 1,
			      .type = type,
			      .body = fuzz_encode(message_codec(type), body),
			      .data_length = data ? data->length : 0,
			      .wait_ms = 5 };

	if (sender == recorded->mon_daemon.process || type < MSG_GROUP_CLIENT ||
	    type == MSG_OSD_OP_REPLY)
		return;
	if (osd != NO_OSD) {
		sending.route = type > MSG_GROUP_PEER ? OSD_TO_OSD : OSD_TO_MONITOR;
	} else {
		sending.route = type == MSG_OSD_OP ? CLIENT_TO_OSD : CLIENT_TO_MONITOR;
		sending.second = stage_primary(recorded, DATA_POOL) == 1;
	}
	APPEND(recording, sending);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(frame_new) __real_frame_new, __wrap_frame_new;

int __wrap_frame_new(struct builder *scratch, enum message_type type, const void *body,
		     const struct chain *data, struct frame **made)
{
	if (recorded)
		record(type, body, data);
	return __real_frame_new(scratch, type, body, data, made);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void begin_recording(void)
{
	struct stage *stage = stage_new();

	recording.count = 0;
	recorded = stage;
}

static void end_recording(void)
{
	stage_free(recorded);
	recorded = NULL;
}

static void request(enum step_code code, uint64_t snap)
{
	struct sample sample;

	sample_request(&sample, code, DATA_POOL, "");
	sample.op.snap = (snap_context_t){ .seq = snap, .snaps = { &snap, snap != 0 } };
	guest_request(recorded->admin, sample.op, sample.data);
}

/* A client's requests alone, and what a replica is sent for them alone. */
static void add_part(enum route route)
{
	sending_list_t part = { 0 };

	FOR_EACH(sending, recording)
		if ((sending->route <= CLIENT_TO_MONITOR) == (route <= CLIENT_TO_MONITOR))
			APPEND(part, *sending);
	fuzz_add_seed(&part);
	free(part.items);
}

static void seed_step(enum step_code code)
{
	bool with_clone = code % 2 || code == STEP_ROLLBACK;

	begin_recording();
	if (with_clone)
		guest_order(recorded->admin,
			    json_pack("{ss ss}", "prefix", "osd pool selfmanaged-snap create",
				      "pool", "data"));
	request(step_concerns_watches(code) ? STEP_WATCH : STEP_OMAP_SET, with_clone);
	request(code, with_clone);
	add_part(CLIENT_TO_OSD);
	if (step_writes(code))
		add_part(OSD_TO_OSD);
	end_recording();
}

/* Peering and recovery: each message at its moment after a restart, with the one before it. */
static void seed_return(void)
{
	osd_id_t replica;

	begin_recording();
	replica = !stage_primary(recorded, DATA_POOL);
	stage_restart_osd(recorded, replica);
	request(STEP_APPEND, 0);
	sim_run_for(recorded->sim, SECONDS(2));
	for (uint32_t i = 1; i < recording.count; i++) {
		sending_t seed[] = { recording.items[i], recording.items[i - 1],
				     recording.items[i] };
		bool is_new = true;

		for (uint32_t earlier = 1; earlier < i; earlier++)
			is_new &= recording.items[earlier].type != seed[0].type;
		seed[0].route = RESTART_OSD;
		seed[0].second = replica;
		seed[0].wait_ms = i;
		if (is_new)
			fuzz_add_seed(&(sending_list_t){ seed, ARRAY_SIZE(seed) });
	}
	end_recording();
}

/* Whatever that traffic lacks still starts with a header that gets it to a PG. */
static void seed_every_type(void)
{
	struct arena *arena = must(arena_new());

	begin_recording();
	for (unsigned type = MSG_GROUP_MON; type < MSG_TYPES; type++) {
		const struct codec *codec = message_codec(type);

		if (!codec)
			continue;

		void *body = fuzz_full_value(codec, arena);

		if (codec->field_count && strcmp(codec->fields->name, "header") == 0)
			*(pg_header_t *)body =
				(pg_header_t){ { DATA_POOL, 0 },
					       monitor_map(recorded->monitor)->epoch };

		sending_t ways[3] = { { OSD_TO_OSD, false, type, fuzz_encode(codec, body), 0, 5 } };

		ways[1] = ways[2] = ways[0];
		ways[1].second = true;
		ways[2].route = OSD_TO_MONITOR;
		fuzz_add_seed(&(sending_list_t){ ways, ARRAY_SIZE(ways) });
	}
	end_recording();
	arena_free(arena);
}

void fuzz_make_seeds(void)
{
	for (enum step_code code = 0; code < STEP_CODES; code++)
		seed_step(code);
	seed_return();
	seed_every_type();
}
