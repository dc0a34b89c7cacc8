/* Every step, command and message in the tables, with every kind of key, at the shipped daemons. */
#include "qa/sim/stage/stage.h"
#include "qa/unit/unit.h"

#include <endian.h>
#include <stdio.h>

#include "common/msg/methods.h"

enum {
	R = 1,
	W = 2,
	X = 4,
	STAR = 8,
	ALL = 15
};

static struct stage *stage;

static epoch_t epoch(void)
{
	return monitor_map(stage->monitor)->epoch;
}

static struct guest *invite(const char *mon_caps, const char *osd_caps)
{
	char entity[ENTITY_NAME_SIZE];

	snprintf(entity, sizeof(entity), "client.%u", stage->guest_count);
	return stage_invite(stage, entity, mon_caps, osd_caps);
}

static int try_step(struct guest *guest, enum step_code code, const char *nspace)
{
	struct sample sample;

	sample_request(&sample, code, DATA_POOL, nspace);
	return guest_request(guest, sample.op, sample.data);
}

static int tell(struct guest *guest, const char *prefix, const char *entity)
{
	return guest_order(guest, json_pack("{ss ss*}", "prefix", prefix, "entity", entity));
}

/* OSDs */

/* What each has in the namespace "mine" of the pool "data", and in all of its namespaces. */
static const struct {
	const char *caps;
	unsigned here, throughout;
} osd_keys[] = {
	{ "", 0, 0 },
	{ "allow r", R, R },
	{ "allow w", W, W },
	{ "allow x", X, X },
	{ "allow rw", R | W, R | W },
	{ "allow rx pool=data", R | X, R | X },
	{ "allow wx pool=data", W | X, W | X },
	{ "allow rwx", R | W | X, R | W | X },
	{ "allow * pool=other", 0, 0 },
	{ "allow * pool=data namespace=yours", 0, 0 },
	{ "allow * namespace=''", 0, 0 },
	{ "allow * pool=data namespace=mine", ALL, 0 },
	{ "allow r namespace=mi*, allow w pool=data", R | W, W },
	{ "allow * pool=data", ALL, ALL },
};

static void expect(struct guest *guest, const struct sample *sample, unsigned has, unsigned needs)
{
	int result = guest_request(guest, sample->op, sample->data);

	ck_assert_msg(guest->connection && guest->answered, "step %d was not answered",
		      sample->step.code);
	ck_assert_msg((result == -EPERM) == ((needs & ~has) != 0), "step %d with '%s' gave %d",
		      sample->step.code, sim_name(guest->process), result);
}

static void try_methods(struct guest *guest, unsigned has)
{
	static const struct {
		const char *class, *method;
		bool writes;
	} methods[] = {
#define ROW(class, method, writes) { #class, #method, writes },
		METHODS(ROW)
#undef ROW
	};
	struct sample sample;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		sample_request(&sample, methods[i].writes ? STEP_CALL_WRITING : STEP_CALL,
			       DATA_POOL, "mine");
		sample.step.key = bytes_of_string(methods[i].class);
		sample.pair.key = bytes_of_string(methods[i].method);
		expect(guest, &sample, has, X | (methods[i].writes ? W : R));
	}
}

static unsigned needs_of(enum step_code code)
{
	return (step_writes(code) ? W : R) | (code == STEP_WATCH ? R : 0) |
	       (code == STEP_CALL || code == STEP_CALL_WRITING ? X : 0);
}

START_TEST(every_step_is_refused_to_every_insufficient_key)
{
	stage = stage_new();
	for (size_t key = 0; key < ARRAY_SIZE(osd_keys); key++) {
		struct guest *guest = invite("allow rw", osd_keys[key].caps);
		unsigned here = osd_keys[key].here, throughout = osd_keys[key].throughout;
		struct sample sample;

		for (enum step_code code = 0; code < STEP_CODES; code++) {
			sample_request(&sample, code, DATA_POOL, "mine");
			if (code == STEP_PG_COMMAND)
				expect(guest, &sample, throughout, STAR);
			else
				expect(guest, &sample, here, needs_of(code));
		}
		try_methods(guest, here);
		sample_request(&sample, STEP_PG_LIST, DATA_POOL, "mine");
		sample.step.flags = STEP_ALL_NAMESPACES;
		expect(guest, &sample, throughout, R);

		op_step_t guarded[] = { { .code = STEP_ASSERT_EXISTS }, { .code = STEP_CREATE } };

		sample_request(&sample, STEP_CREATE, DATA_POOL, "mine");
		sample.op.steps = (op_step_list_t){ guarded, ARRAY_SIZE(guarded) };
		expect(guest, &sample, here, R | W);
		sample.op.steps.count = 0;
		expect(guest, &sample, here, R);
	}
	stage_free(stage);
}
END_TEST

START_TEST(an_object_cannot_be_reached_through_another_pools_pg)
{
	struct sample sample;

	stage = stage_new();
	sample_request(&sample, STEP_READ, DATA_POOL, "");
	sample.op.pg.pool = OTHER_POOL;
	ck_assert_int_eq(guest_request(invite("", "allow * pool=other"), sample.op, sample.data),
			 -EINVAL);
	stage_free(stage);
}
END_TEST

/* Pages are to end at namespaces on either side of the wanted one. */
static void create_neighbours(void)
{
	static const char *const nspaces[] = { "a", "mine", "z" };
	struct sample sample;
	char name[32];

	for (unsigned i = 0; i < 60; i++) {
		bool is_mine = i % 3 == 1;
		struct object_name object = {
			.pool = DATA_POOL,
			.nspace = bytes_of_string(nspaces[i % 3]),
			.name = bytes_of(name,
					 sprintf(name, "%s%u", is_mine ? "own" : "private", i)),
			.snap = SNAP_HEAD
		};

		sample_request(&sample, STEP_CREATE, DATA_POOL, "");
		ck_assert_int_eq(object_key_build(&object, sample.key, &sample.op.object), 0);
		ck_assert_int_eq(guest_request(stage->admin, sample.op, sample.data), 0);
	}
}

START_TEST(a_listing_is_whole_and_names_nothing_of_other_namespaces)
{
	stage = stage_new();
	create_neighbours();

	struct guest *guest = invite("", "allow r namespace=mine");
	uint8_t cursor[MAX_KEY_BYTES];
	const step_result_t *page;
	struct sample sample;
	unsigned listed = 0;

	sample_request(&sample, STEP_PG_LIST, DATA_POOL, "mine");
	sample.step.length = 1;
	do {
		ck_assert_int_eq(guest_request(guest, sample.op, sample.data), 0);
		page = guest->reply->steps.items;
		listed += page->pairs.count;
		ck_assert(!page->more || bytes_compare(page->cursor, sample.step.key) > 0);
		sample.step.key = bytes_copy(cursor, page->cursor);
		ck_assert_ptr_null(memmem(cursor, page->cursor.length, "private", 7));
	} while (page->more);
	ck_assert_uint_eq(listed, 20);
	stage_free(stage);
}
END_TEST

static int dial_as(struct guest *guest, const identity_t *identity)
{
	credential_t ticket = *mon_client_ticket(guest->monitor, 0);
	struct builder encoded = { 0 };

	ck_assert_int_eq(codec_encode(&identity_codec, identity, &encoded), 0);
	ticket.identity = builder_bytes(&encoded);

	int result = guest_dial(guest, 0, &ticket);

	builder_free(&encoded);
	return result;
}

START_TEST(a_ticket_holds_only_as_it_was_issued_and_for_its_osd)
{
	stage = stage_new();

	struct guest *guest = invite("", "allow r pool=other");
	struct arena *arena = arena_new();
	identity_t real;

	ck_assert_int_eq(codec_decode(&identity_codec,
				      mon_client_ticket(guest->monitor, 0)->identity, arena, &real),
			 0);

	identity_t altered[] = { real, real, real, real, real, real };

	altered[0].entity = bytes_of_string("osd.1");
	altered[1].instance = mon_client_instance(stage->admin->monitor);
	altered[2].capabilities = CAP_REPLICATE;
	altered[3].generation++;
	altered[4].serial++;
	altered[5].rules.count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(altered); i++)
		ck_assert_int_eq(dial_as(guest, &altered[i]), -EACCES);
	ck_assert_int_eq(dial_as(guest, &real), 0);
	ck_assert_int_eq(guest_dial(guest, 1, mon_client_ticket(guest->monitor, 0)), -EACCES);
	arena_free(arena);
	stage_free(stage);
}
END_TEST

START_TEST(every_change_to_a_key_voids_its_tickets_and_ends_its_connections)
{
	static const char *const changes[] = { "auth caps", "auth rotate", "auth rm" };

	stage = stage_new();
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct guest *guest = invite("allow r", "allow rw");
		osd_id_t osd = stage_primary(stage, DATA_POOL);
		credential_t *old =
			codec_clone(&credential_codec, mon_client_ticket(guest->monitor, osd));

		ck_assert_int_eq(try_step(stage->admin, STEP_STAT, ""), 0);
		ck_assert_int_eq(try_step(guest, STEP_WRITE, ""), 0);
		ck_assert_int_eq(
			guest_order(stage->admin,
				    json_pack("{ss ss so*}", "prefix", changes[i], "entity",
					      sim_name(guest->process), "caps",
					      i ? NULL : json_pack("[ss]", "osd", "allow r"))),
			0);
		sim_run_for(stage->sim, MILLISECONDS(200));
		ck_assert(!guest->connection && stage->admin->connection);
		ck_assert_int_eq(guest_dial(guest, osd, old), -EACCES);
		ck_assert_int_eq(guest->rejected, i > 0);
		ck_assert_int_eq(try_step(guest, STEP_READ, ""), i ? -ENOTCONN : 0);
		ck_assert_int_eq(try_step(guest, STEP_WRITE, ""), i ? -ENOTCONN : -EPERM);
		ck_assert_int_eq(tell(guest, "status", NULL), i ? -EKEYREJECTED : -EACCES);

		stage_restart_osd(stage, osd);
		sim_run_for(stage->sim, SECONDS(2));
		ck_assert_int_eq(guest_dial(guest, osd, old), -EACCES);
		free(old);
	}
	stage_free(stage);
}
END_TEST

START_TEST(an_osd_whose_key_is_revoked_is_down_and_shut_out_by_its_peers)
{
	stage = stage_new();

	struct guest *twin = stage_join(stage, "osd.1");

	ck_assert_int_eq(guest_dial(twin, 0, NULL), 0);
	ck_assert_int_eq(tell(stage->admin, "auth rm", "osd.1"), 0);
	ck_assert(!osdmap_is_up(monitor_map(stage->monitor), 1));
	sim_run_for(stage->sim, MILLISECONDS(200));
	ck_assert(!twin->connection && twin->rejected);
	ck_assert_int_eq(guest_dial(twin, 0, NULL), -EACCES);
	sim_run_for(stage->sim, SECONDS(5));
	ck_assert(!osdmap_is_up(monitor_map(stage->monitor), 1));
	ck_assert_int_eq(try_step(stage->admin, STEP_READ, ""), 0);
	stage_free(stage);
}
END_TEST

static uint64_t unmix64(uint64_t x)
{
	x = (x ^ x >> 31 ^ x >> 62) * UINT64_C(0x319642b2d24d8ec3);
	x = (x ^ x >> 27 ^ x >> 54) * UINT64_C(0x96de1b173f119089);
	return x ^ x >> 30 ^ x >> 60;
}

/* Every watch here has the same cookie. */
static int try_watch_step(struct guest *guest, enum step_code code, uint64_t length)
{
	struct sample sample;

	sample_request(&sample, code, DATA_POOL, "");
	sample.step.length = length;
	return guest_request(guest, sample.op, sample.data);
}

/* The rival tries the notifier's tid, and one that cancels out its instance in a plain hash. */
START_TEST(a_client_can_neither_take_over_nor_answer_anothers_notify)
{
	stage = stage_new();

	struct guest *watcher = invite("", "allow rw"), *notifier = invite("", "allow r");
	struct guest *rival = invite("", "allow r");
	uint64_t tids[] = { 1, unmix64(mix64(1) ^ mon_client_instance(notifier->monitor) ^
				       mon_client_instance(rival->monitor)) };
	uint64_t id;

	ck_assert_uint_eq(mix64(unmix64(tids[1])), tids[1]);
	ck_assert_int_eq(try_watch_step(watcher, STEP_WATCH, SECONDS(60)), 0);
	ck_assert_int_eq(try_watch_step(notifier, STEP_NOTIFY, SECONDS(30)), -ETIMEDOUT);
	ck_assert_int_eq(try_watch_step(watcher, STEP_WATCH_POLL, 0), 0);
	memcpy(&id, watcher->reply_data, sizeof(id));
	ck_assert_int_eq(try_watch_step(rival, STEP_NOTIFY_ACK, le64toh(id)), 0);
	for (size_t i = 0; i < ARRAY_SIZE(tids); i++) {
		rival->tid = tids[i] - 1;
		ck_assert_int_eq(try_watch_step(rival, STEP_NOTIFY, SECONDS(30)), -ETIMEDOUT);
	}
	ck_assert(!notifier->answered);

	ck_assert_int_eq(try_watch_step(watcher, STEP_NOTIFY_ACK, le64toh(id)), 0);
	sim_run_for(stage->sim, MILLISECONDS(100));
	ck_assert(notifier->answered && !rival->answered);
	ck_assert_int_eq(notifier->reply->result, 0);
	stage_free(stage);
}
END_TEST

/* Monitors */

static const struct {
	const char *mon_caps, *osd_caps;
	unsigned has;
} mon_keys[] = {
	{ "", "", 0 },
	{ "", "allow * pool=other", 0 },
	{ "allow r", "allow rwx pool=data namespace=mine", R },
	{ "allow w", "", W },
	{ "allow x", "allow r", 0 },
	{ "allow rwx", "allow *", R | W },
	{ "allow command 'no such'", "", 0 },
};

static unsigned needs_from(const char *text)
{
	return strstr(text, "allow *")	 ? STAR
	       : strstr(text, "allow w") ? W
	       : strstr(text, "allow r") ? R
					 : 0;
}

static json_t *list_commands(json_t *request)
{
	ck_assert_int_eq(guest_order(stage->admin, request), 0);

	bytes_t output = stage->admin->answer->output;

	return json_loadb((const char *)output.data, output.length, 0, NULL);
}

static void assert_no_secret(bytes_t text)
{
	static const char *const entities[] = { "mon.", "client.admin", "osd.0" };

	for (size_t i = 0; text.length && i < ARRAY_SIZE(entities); i++) {
		struct named_key key = stage_key(entities[i]);
		char base64[KEY_TEXT_SIZE], hex[16], upper[16];
		const uint8_t *start = key.secret.data;

		sprintf(hex, "%02x%02x%02x%02x", start[0], start[1], start[2], start[3]);
		sprintf(upper, "%02X%02X%02X%02X", start[0], start[1], start[2], start[3]);
		ck_assert(!memmem(text.data, text.length, key_format(&key.secret, base64), 8) &&
			  !memmem(text.data, text.length, hex, 8) &&
			  !memmem(text.data, text.length, upper, 8));
	}
}

/* Capabilities are checked before arguments, so a prefix is enough. `osd` sends it to one. */
static void try_command(struct guest *guest, unsigned has, json_t *row, json_t *osd)
{
	const char *prefix = json_string_value(json_object_get(row, "prefix"));
	unsigned needs = needs_from(json_string_value(json_object_get(row, "needs")));
	bool is_osd = entity_osd(bytes_of_string(sim_name(guest->process))) != NO_OSD;
	epoch_t before = epoch();
	int result = guest_order(guest, json_pack("{ss sO*}", "prefix", prefix, "osd", osd));

	ck_assert_msg((result == -EACCES) == (is_osd || (needs & ~has)), "`%s` by %s gave %d",
		      prefix, sim_name(guest->process), result);
	ck_assert(result != -EACCES || !guest->answer->output.length);
	ck_assert((has & W) || epoch() == before);
	assert_no_secret(guest->answer->output);
	assert_no_secret(guest->answer->status);
}

START_TEST(every_command_is_refused_to_every_insufficient_key)
{
	stage = stage_new();

	json_t *osd = json_integer(0), *row;
	json_t *tables[] = { list_commands(json_pack("{ss}", "prefix", "help")),
			     list_commands(json_pack("{ss sO}", "prefix", "help", "osd", osd)) };
	size_t index;

	ck_assert_uint_ge(json_array_size(tables[0]), 60);
	for (size_t key = 0; key <= ARRAY_SIZE(mon_keys); key++) {
		bool is_osd = key == ARRAY_SIZE(mon_keys);
		struct guest *guest =
			is_osd ? stage_join(stage, "osd.0")
			       : invite(mon_keys[key].mon_caps, mon_keys[key].osd_caps);

		for (size_t table = 0; table < ARRAY_SIZE(tables); table++)
			json_array_foreach(tables[table], index, row)
				try_command(guest, is_osd ? 0 : mon_keys[key].has, row,
					    table ? osd : NULL);
	}
	json_decref(tables[0]);
	json_decref(tables[1]);
	json_decref(osd);
	stage_free(stage);
}
END_TEST

/* These give out keys, or give up data or safeguards. */
static bool is_grave(const char *prefix)
{
	static const char *const beginnings[] = {
		"auth ",      "host ",	     "mon backup",	"mon rm",
		"mon resume", "config set",  "config rm",	"osd lost",
		"osd rm",     "osd replace", "osd pool delete", "osd pool set-quota"
	};

	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (strncmp(prefix, beginnings[i], strlen(beginnings[i])) == 0)
			return true;
	return strcmp(prefix, "osd pool rm") == 0;
}

/* What `help` says of a row is not taken on trust where a mistake would cost most. */
START_TEST(no_row_is_open_to_more_than_its_handler_allows)
{
	stage = stage_new();

	json_t *rows = list_commands(json_pack("{ss}", "prefix", "help")), *row;
	json_t *described = list_commands(json_pack("{ss}", "prefix", "get_command_descriptions"));
	void *same = json_object_iter(described);
	size_t index;

	json_array_foreach(rows, index, row) {
		const char *prefix = json_string_value(json_object_get(row, "prefix"));
		unsigned needs = needs_from(json_string_value(json_object_get(row, "needs")));
		json_t *perm = json_object_get(json_object_iter_value(same), "perm");

		ck_assert_msg(needs & (W | STAR) || !strchr(json_string_value(perm), 'w'),
			      "`%s` changes things", prefix);
		ck_assert_msg(needs == STAR || !is_grave(prefix), "`%s`", prefix);
		ck_assert_msg(needs || strstr("help get_command_descriptions fsid", prefix),
			      "`%s` needs nothing", prefix);
		same = json_object_iter_next(described, same);
	}
	json_decref(rows);
	json_decref(described);
	stage_free(stage);
}
END_TEST

static int take_snapshot(const char *osd_caps)
{
	return guest_order(
		invite("allow r", osd_caps),
		json_pack("{ss ss}", "prefix", "osd pool selfmanaged-snap create", "pool", "data"));
}

START_TEST(narrow_grants_open_just_their_commands)
{
	stage = stage_new();
	ck_assert_int_eq(take_snapshot("allow w pool=data"), 0);
	ck_assert_int_eq(take_snapshot("allow rx pool=data"), -EACCES);
	ck_assert_int_eq(take_snapshot("allow * pool=other"), -EACCES);
	ck_assert_int_eq(take_snapshot("allow * pool=data namespace=mine"), -EACCES);

	struct guest *guest = invite("allow command 'osd tree', allow command 'auth rm'", "");

	ck_assert_int_eq(tell(guest, "osd tree", NULL), 0);
	ck_assert_int_eq(tell(guest, "osd dump", NULL), -EACCES);
	ck_assert_int_eq(tell(guest, "auth rm", "client.admin"), -EPERM);
	stage_free(stage);
}
END_TEST

static int join_as(struct guest *guest, const char *kind)
{
	return guest_order(guest, json_pack("{ss ss}", "prefix", "host join", "kind", kind));
}

/* A token for OSDs, with the key that the stage gives to its name. */
static struct named_key make_token(int seconds)
{
	json_t *token = list_commands(
		json_pack("{ss ss si}", "prefix", "host token", "kind", "osd", "expire", seconds));
	struct named_key key = stage_key(json_string_value(json_object_get(token, "name")));
	char text[KEY_TEXT_SIZE];

	json_decref(token);
	json_decref(list_commands(json_pack("{ss ss ss}", "prefix", "auth rotate", "entity",
					    key.entity, "key", key_format(&key.secret, text))));
	return key;
}

START_TEST(only_a_live_token_of_that_kind_gets_a_daemons_key)
{
	stage = stage_new();

	struct named_key key = make_token(2);
	struct guest *token = stage_join(stage, key.entity);

	ck_assert_int_eq(tell(stage->admin, "auth add", "client.join-osd-team"), -EINVAL);
	ck_assert_int_eq(join_as(invite("allow rwx, allow command 'host join'", "allow *"), "osd"),
			 -EACCES);
	ck_assert_int_eq(tell(token, "status", NULL), -EACCES);
	ck_assert_int_eq(try_step(token, STEP_READ, ""), -EPERM);
	ck_assert_int_eq(join_as(token, "mon"), -EACCES);
	ck_assert_int_eq(join_as(token, "osd"), 0);
	assert_no_secret(token->answer->output);
	sim_run_for(stage->sim, SECONDS(4));
	ck_assert_int_eq(join_as(token, "osd"), -EKEYEXPIRED);
	ck_assert(stage_join(stage, key.entity)->rejected);
	stage_free(stage);
}
END_TEST

static bool is_for_clients(unsigned type)
{
	return type == MSG_MON_PING || type == MSG_MON_COMMAND || type == MSG_MON_SERVICE;
}

START_TEST(every_other_message_from_a_client_ends_its_connection)
{
	stage = stage_new();

	struct guest *guest = invite("allow rwx", "allow rwx");
	epoch_t before = epoch();

	for (unsigned type = 0; type < MSG_TYPES; type++) {
		if (!message_codec(type))
			continue;

		void *body = calloc(1, message_codec(type)->size);
		unsigned sessions = guest->sessions;

		ck_assert_int_eq(guest_dial(guest, 0, NULL), 0);
		connection_send(guest->connection, type, body, NULL);
		mon_client_send(guest->monitor, type, body);
		sim_run_for(stage->sim, MILLISECONDS(100));
		ck_assert_msg(!guest->connection == (type != MSG_OSD_OP), "%s at an OSD",
			      message_name(type));
		ck_assert_msg(guest->sessions == sessions + !is_for_clients(type),
			      "%s at a monitor", message_name(type));
		free(body);
	}
	ck_assert_uint_eq(epoch(), before);
	stage_free(stage);
}
END_TEST

static bool registers(struct guest *guest, const char *json)
{
	mon_client_send(guest->monitor, MSG_MON_SERVICE, &(mon_service_t){ bytes_of_string(json) });
	sim_run_for(stage->sim, MILLISECONDS(10));

	json_t *services = list_commands(json_pack("{ss}", "prefix", "service dump"));

	ck_assert_ptr_nonnull(services);
	json_decref(services);

	bytes_t dump = stage->admin->answer->output;

	return memmem(dump.data, dump.length, "lookout", strlen("lookout"));
}

START_TEST(a_service_needs_a_reader_and_cannot_spoil_the_list)
{
	static const char plain[] = "{\"service\":\"lookout\",\"daemon\":\"a\"}";
	char deep[4200];
	int length = sprintf(deep, "{\"service\":\"lookout\",\"daemon\":\"a\",\"status\":");

	memset(deep + length, '[', 2046);
	memset(deep + length + 2046, ']', 2046);
	sprintf(deep + length + 4092, "}");
	stage = stage_new();
	ck_assert(!registers(invite("allow w", "allow *"), plain));
	ck_assert(!registers(invite("allow r", ""), deep));
	ck_assert(registers(invite("allow r", ""), plain));
	stage_free(stage);
}
END_TEST

static void hear_nothing(struct connection *connection UNUSED, struct message *message UNUSED)
{
}

static void count_closed(struct connection *connection, int error UNUSED, const char *why UNUSED)
{
	++*(int *)connection_owner(connection);
}

START_TEST(one_key_cannot_take_the_administrators_places)
{
	static const struct connection_handlers handlers = { .received = hear_nothing,
							     .closed = count_closed };
	struct named_key key = stage_key("client.1");
	identity_t identity = { .entity = bytes_of_string(key.entity),
				.serial = key_fingerprint(&key.secret) };
	struct builder encoded = { 0 };
	int closed = 0;

	stage = stage_new();
	stage->mon_daemon.options.ms_max_clients = 32;

	struct guest *guest = invite("allow rw", "");

	ck_assert_int_eq(codec_encode(&identity_codec, &identity, &encoded), 0);
	for (int i = 0; i < 32; i++)
		messenger_connect(guest->messenger, &stage->mon_addr, LANE_CONTROL,
				  &(credential_t){ builder_bytes(&encoded), key.secret }, &handlers,
				  &closed);
	sim_run_for(stage->sim, MILLISECONDS(100));
	ck_assert_int_eq(closed, 3);
	ck_assert_int_eq(tell(stage_join(stage, "client.admin"), "auth rm", key.entity), 0);
	sim_run_for(stage->sim, MILLISECONDS(200));
	ck_assert_int_eq(closed, 32);
	builder_free(&encoded);
	stage_free(stage);
}
END_TEST

UNIT_MAIN(every_step_is_refused_to_every_insufficient_key,
	  an_object_cannot_be_reached_through_another_pools_pg,
	  a_listing_is_whole_and_names_nothing_of_other_namespaces,
	  a_ticket_holds_only_as_it_was_issued_and_for_its_osd,
	  every_change_to_a_key_voids_its_tickets_and_ends_its_connections,
	  an_osd_whose_key_is_revoked_is_down_and_shut_out_by_its_peers,
	  a_client_can_neither_take_over_nor_answer_anothers_notify,
	  every_command_is_refused_to_every_insufficient_key,
	  no_row_is_open_to_more_than_its_handler_allows, narrow_grants_open_just_their_commands,
	  only_a_live_token_of_that_kind_gets_a_daemons_key,
	  every_other_message_from_a_client_ends_its_connection,
	  a_service_needs_a_reader_and_cannot_spoil_the_list,
	  one_key_cannot_take_the_administrators_places)
