/* Commands on the monitors themselves. */
#include <openssl/crypto.h>

#include "mon/backup.h"
#include "mon/handler.h"

static json_t *describe(const struct raft *raft, const raft_member_t *member)
{
	const char *state = member->id == raft->config.self	? "leading"
			    : !raft_in_quorum(raft, member->id) ? "silent"
			    : member->votes			? "following"
								: "catching up";
	char addr[ADDR_TEXT_SIZE];

	return json_pack("{so ss sb ss}", "name", json_sprintf("%c", MON_LETTER(member->id)),
			 "addr", addr_format(&member->addr, addr), "votes", member->votes, "state",
			 state);
}

json_t *report_monitors(const struct cluster_view *view)
{
	json_t *monitors = must(json_array());

	FOR_EACH(member, view->raft->roster)
		json_array_append_new(monitors, describe(view->raft, member));
	return json_pack("{so}", "mons", monitors);
}

int run_mon_rm(struct call *call)
{
	const struct raft *raft = call->view->raft;
	const char *name = text_argument(call, "name");
	const char *letter = strncmp(name, "mon.", 4) ? name : name + 4;
	const raft_member_t *member =
		letter[0] && !letter[1] ? raft_member_at(raft, letter[0] - 'a') : NULL;

	if (!member)
		return REPLY(call, -ENOENT, "there is no monitor '%s'; `mon ls` lists them",
			     show(name).text);
	if (!raft_can_spare(raft, member->id))
		return REPLY(call, -EBUSY,
			     "without mon.%s, too few monitors would answer to make a quorum",
			     letter);
	call->command->removes = member;
	return REPLY(call, 0, "removed mon.%s", letter);
}

int run_mon_backup(struct call *call)
{
	struct builder file = { 0 };

	backup_encode(call->view->state, call->view->raft->log.ballot.term, &file);
	if (file.length > MAX_BACKUP_BYTES) {
		builder_free(&file);
		return REPLY(call, -EFBIG,
			     "the state is too large, since old maps are not being "
			     "trimmed; `health` says why");
	}
	char *hex = must(malloc(2 * file.length + 1));

	OPENSSL_buf2hexstr_ex(hex, 2 * file.length + 1, NULL, file.data, file.length, '\0');
	answer_with(call, json_pack("{ss}", "hex", hex));
	free(hex);
	builder_free(&file);
	return 0;
}

int run_mon_resume(struct call *call)
{
	if (!call->view->state->restoring)
		return REPLY(call, 0, "the monitors wait for no OSD");
	if (!json_is_true(argument(call, "yes_i_really_mean_it")))
		return REPLY(call, -EPERM,
			     "changes to the map that only the missing OSDs remember will be lost; "
			     "confirm with yes_i_really_mean_it");
	call->view->restore->given_up = true;
	return REPLY(call, 0, "going on without the OSDs that have not answered");
}
