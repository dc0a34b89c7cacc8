#include "qa/unit/mon/support/desk.h"
#include "qa/unit/mon/support/quoted.h"
#include "qa/unit/mon/support/rig.h"
#include "qa/unit/unit.h"

#include <stdio.h>

#define ADMIN "'entity':'client.admin'"

static bool says(const struct desk *desk, const char *text)
{
	return strstr(desk->command.status.text, text);
}

START_TEST(asking_again_for_a_key_gives_the_same_or_says_what_differs)
{
	static const char create[] = "{'prefix':'auth get-or-create','entity':'client.a',"
				     "'caps':['mon','allow r','mgr','allow *','osd','allow rw']}";
	struct desk *desk = desk_new("a");

	ck_assert_int_eq(desk_run(desk, create), 0);

	json_t *first = json_incref(desk->command.output);

	ck_assert_str_eq(text_at(first, "0/caps/osd"), "allow rw");
	ck_assert_int_eq(desk_run(desk, create), 0);
	ck_assert(json_equal(first, desk->command.output) && !desk->command.key_edits);
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth get-or-create','entity':'client.a',"
					"'caps':['mon','allow *']}"),
			 -EINVAL);
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth get-or-create-key','entity':'client.b'}"),
			 0);
	ck_assert_str_ne(text_at(desk->command.output, "key"), text_at(first, "0/key"));
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth ls'}"), 0);
	ck_assert_str_eq(text_at(desk->command.output, "auth_dump/1/entity"), "client.admin");
	ck_assert_ptr_null(json_at(desk->command.output, "auth_dump/1/key"));
	json_decref(first);
	desk_free(desk);
}
END_TEST

START_TEST(no_key_can_be_made_that_passes_for_another_kind)
{
	static const char *const rests[] = {
		"'mon.'",
		"'mon.a'",
		"'osd.01'",
		"'client.'",
		"'client.a]\\n[client.admin'",
		"'osd.7','caps':['mon','allow *']",
		"'client.a','caps':['mon']",
		"'client.a','caps':['osd','allow r','osd','allow *']",
		"'client.a','key':'short'",
	};
	struct desk *desk = desk_new("a");
	char json[256];

	for (size_t i = 0; i < ARRAY_SIZE(rests); i++) {
		snprintf(json, sizeof(json), "{'prefix':'auth add','entity':%s}", rests[i]);
		ck_assert_msg(desk_run(desk, json) == -EINVAL, "%s", json);
	}
	ck_assert_uint_eq(desk->state.keys->count, 1);
	desk_free(desk);
}
END_TEST

START_TEST(an_administrator_who_has_just_proved_a_key_always_remains)
{
	struct desk *desk = desk_new("a");

	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth add','entity':'client.b',"
					"'caps':['mon','allow *']}"),
			 0);
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth rm'," ADMIN "}"), -EPERM);
	ck_assert_int_eq(
		desk_run(desk, "{'prefix':'auth caps'," ADMIN ",'caps':['osd','allow *']}"),
		-EPERM);
	ck_assert(says(desk, "its own key"));
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth rotate'," ADMIN "}"), -EPERM);
	ck_assert(says(desk, "saved first"));
	desk->caller = "client.b";
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth rm'," ADMIN "}"), 0);
	ck_assert_int_eq(desk_run(desk, "{'prefix':'auth rm','entity':'client.b'}"), -EPERM);
	desk_free(desk);
}
END_TEST

START_TEST(a_revocation_leaves_the_map_only_when_its_tickets_have_expired)
{
	struct desk *desk = desk_new("a");
	uint32_t issued = desk->state.map->cluster.ticket_generation;

	for (uint64_t serial = 1; serial <= MAX_REVOCATIONS; serial++)
		draft_revoke(&desk->draft, serial);
	desk_commit(desk);
	desk->draft.increment.cluster.ticket_generation++;
	desk_commit(desk);
	ck_assert(osdmap_revokes(desk->state.map, 1) && !tickets_expired(desk->state.map, issued));

	draft_revoke(&desk->draft, UINT64_MAX);
	desk_commit(desk);
	ck_assert(osdmap_revokes(desk->state.map, UINT64_MAX));
	ck_assert(!osdmap_revokes(desk->state.map, 1) && tickets_expired(desk->state.map, issued));
	desk_free(desk);
}
END_TEST

/* With the secret that the rig gives to the name. */
static void add_key(struct party *admin, const char *entity)
{
	char json[256], text[KEY_TEXT_SIZE];
	secret_t secret = { 0 };

	snprintf((char *)secret.data, sizeof(secret.data), "key of %s", entity);
	snprintf(json, sizeof(json), "{'prefix':'auth add','entity':'%s','key':'%s'}", entity,
		 key_format(&secret, text));
	ck_assert_int_eq(party_run(admin, json), 0);
}

START_TEST(a_new_key_works_at_once_and_through_a_restart_of_every_monitor)
{
	struct rig *rig = rig_up(3, _i);
	struct party *admin = rig_join(rig, "client.admin", NULL, false);

	add_key(admin, "client.gone");
	add_key(admin, "client.new");

	struct party *early = rig_join(rig, "client.new", NULL, false);
	uint64_t instance = mon_client_instance(early->client);

	ck_assert(!early->rejected);
	ck_assert_int_eq(party_run(admin, "{'prefix':'auth rm','entity':'client.gone'}"), 0);
	add_key(admin, "client.last");
	for (int rank = 0; rank < 3; rank++)
		rig_kill(rig, rank);
	sim_run_for(rig->sim, MILLISECONDS(100));
	for (int rank = 0; rank < 3; rank++)
		ck_assert_int_eq(rig_start(rig, rank, false), 0);
	ck_assert(!rig_join(rig, "client.last", NULL, false)->rejected);
	ck_assert(rig_join(rig, "client.gone", NULL, false)->rejected);
	ck_assert_int_eq(party_run(early, "{'prefix':'fsid'}"), 0);
	ck_assert(!early->rejected);
	ck_assert_uint_eq(mon_client_instance(early->client), instance);
	rig_free(rig);
}
END_TEST

UNIT_MAIN_ROUNDS(4, asking_again_for_a_key_gives_the_same_or_says_what_differs,
		 no_key_can_be_made_that_passes_for_another_kind,
		 an_administrator_who_has_just_proved_a_key_always_remains,
		 a_revocation_leaves_the_map_only_when_its_tickets_have_expired,
		 a_new_key_works_at_once_and_through_a_restart_of_every_monitor)
