#include "qa/unit/mon/support/desk.h"

#include <check.h>
#include <stdio.h>

#include "qa/unit/mon/support/quoted.h"

struct desk *desk_new(const char *hosts)
{
	static const struct named_key admin = { "client.admin", { "the desk's own" } };
	struct desk *desk = NEW(struct desk);
	key_record_t founder = key_founding(&admin);

	options_init(&desk->options);
	state_init(&desk->state);
	state_apply(&desk->state, &(state_change_t){ .keys = { &founder, 1 } });
	desk->caller = admin.entity;
	desk->now_ns = SECONDS(1);
	desk->raft.roster = (struct raft_roster){ { { .votes = true } }, 1 };
	detector_init(&desk->detector, &desk->options, desk->now_ns);
	draft_begin(&desk->draft, desk->state.map);
	for (osd_id_t osd = 0; hosts[osd]; osd++) {
		osd_boot_t boot = desk_boot_of(desk, hosts + osd, false);

		detector_session_opened(&desk->detector, osd, desk->now_ns);
		draft_boot(&desk->draft, osd, &boot);
	}
	desk_commit(desk);
	return desk;
}

void desk_free(struct desk *desk)
{
	command_free(&desk->command);
	draft_free(&desk->draft);
	pg_table_free(&desk->pgs);
	chronicle_free(&desk->chronicle);
	detector_free(&desk->detector);
	state_free(&desk->state);
	free(desk);
}

bool desk_commit(struct desk *desk)
{
	bool changed = draft_finish(&desk->draft);

	if (changed) {
		struct builder encoded = { 0 };
		state_change_t change = {
			.increment = must_encode(&osdmap_increment_codec, &desk->draft.increment,
						 &encoded),
			.trim_to = 1,
		};

		ck_assert_int_eq(state_apply(&desk->state, &change), 0);
		builder_free(&encoded);
		pg_table_follow(&desk->pgs, desk->state.map);
	}
	draft_free(&desk->draft);
	draft_begin(&desk->draft, desk->state.map);
	return changed;
}

const osd_info_t *desk_osd(const struct desk *desk, osd_id_t osd)
{
	const osd_info_t *info = osdmap_osd(desk->state.map, osd);

	INVARIANT(info);
	return info;
}

incarnation_t desk_who(const struct desk *desk, osd_id_t osd)
{
	return incarnation_of(desk_osd(desk, osd));
}

osd_boot_t desk_boot_of(struct desk *desk, const char *host, bool rejoining)
{
	return (osd_boot_t){ .epoch = desk->state.map->epoch,
			     .boot_nonce = ++desk->nonces,
			     .host = bytes_of(host, 1),
			     .total_bytes = GIB(10),
			     .rejoining = rejoining };
}

void desk_boot(struct desk *desk, osd_id_t osd, const char *host)
{
	osd_boot_t boot = desk_boot_of(desk, host, false);

	while (!boot_is_stale(desk->state.map, osd, &boot)) {
		ck_assert(detector_boot(&desk->detector, &desk->draft, osd, &boot, desk->now_ns));
		ck_assert(desk_commit(desk));
	}
}

struct osd_set desk_acting(const struct desk *desk, pg_id_t pg)
{
	struct pg_mapping mapping = { 0 };

	pg_mapping_update(&mapping, desk->state.map, pg);
	return mapping.acting;
}

const char *desk_down(const struct desk *desk)
{
	static char text[256];
	size_t length = 0;

	text[0] = '\0';
	FOR_EACH(info, desk->state.map->osds)
		if (info->exists && !info->up)
			length += snprintf(text + length, sizeof(text) - length, "%s%d",
					   length ? " " : "", info->osd);
	return text;
}

struct cluster_view desk_view(struct desk *desk, struct resource_manager *manager)
{
	return (struct cluster_view){
		.options = &desk->options,
		.raft = &desk->raft,
		.state = &desk->state,
		.pgs = &desk->pgs,
		.detector = &desk->detector,
		.now_ns = desk->now_ns,
		.manager = manager,
		.chronicle = &desk->chronicle,
		.caller = keys_find(desk->state.keys, bytes_of_string(desk->caller)),
	};
}

int desk_run(struct desk *desk, const char *json)
{
	struct resource_manager manager;
	struct cluster_view view = desk_view(desk, &manager);
	char *text = requote(json);

	desk->nonces++;
	memcpy(&view.fresh, &desk->nonces, sizeof(desk->nonces));
	command_free(&desk->command);
	command_parse(&desk->command, bytes_of_string(text));
	free(text);
	manager_init(&manager, NULL, SECONDS(1), desk->now_ns);
	command_run(&desk->command, &view, &desk->draft);
	manager_free(&manager);
	if (desk->command.result)
		ck_assert(draft_is_empty(&desk->draft));
	desk_commit(desk);
	if (desk->command.key_edits)
		state_apply(&desk->state,
			    &(state_change_t){ .key_edits = *desk->command.key_edits });
	return desk->command.result;
}

bool desk_health_says(struct desk *desk, const char *check, const char *text)
{
	json_t *detail;
	size_t i;

	ck_assert_int_eq(desk_run(desk, "{'prefix':'health'}"), 0);
	json_t *found = json_object_get(json_at(desk->command.output, "checks"), check);

	json_array_foreach(json_at(found, "detail"), i, detail)
		if (strstr(text_at(detail, "message"), text))
			return true;
	return false;
}
