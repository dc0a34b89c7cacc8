/* What only an OSD's session carries: reports, its own and relayed ones, and grants. */
#include "mon/session.h"

/* Where the leader notes the session on which an OSD gets its grants, or NULL. */
static struct session **grants_session(const struct monitor *monitor, osd_id_t osd)
{
	return monitor->leader && (uint32_t)osd < monitor->leader->osds.count
		       ? &monitor->leader->osds.items[osd].session
		       : NULL;
}

void sessions_send_grants(struct monitor *monitor, osd_id_t osd, const node_grants_t *grants)
{
	struct session **session = grants_session(monitor, osd);

	if (session && *session && has_room(*session))
		send_to(*session, MSG_NODE_GRANTS, grants);
}

void session_forget_osd(struct session *session)
{
	struct monitor *monitor = session->monitor;
	struct session **noted = grants_session(monitor, session->osd);

	if (session->stage == SESSION_OPEN && session->osd != NO_OSD && monitor->leader) {
		leader_osd_left(monitor->leader, session->osd);
		io_defer(monitor->io, &monitor->step);
	}
	if (monitor->leader)
		tree_root_remove(&monitor->leader->tree, &session->member);
	if (noted && *noted == session)
		*noted = NULL;
}

static int unseal(struct session *author, const sealed_report_t *report, struct error *error)
{
	struct session **noted = grants_session(author->monitor, author->osd);
	const struct codec *codec = message_codec(report_type(report->kind));
	struct arena *arena = must(arena_new());
	void *body = must(arena_alloc(arena, codec->size));
	struct message message = { .type = report_type(report->kind), .body = body };
	int err = codec_decode(codec, report->body, arena, body);

	if (report->kind == REPORT_NODE && noted)
		*noted = author;
	err = err ? error_set(error, err, "its %s is malformed", message_name(message.type))
		  : leader_receive(author->monitor->leader, author->osd, &message, error);
	arena_free(arena);
	return err;
}

/* A bad report is held against its author, and never against a relay, which cannot tell. */
static int receive_reports(struct session *carrier, const tree_reports_t *message,
			   struct error *error)
{
	FOR_EACH(report, message->reports) {
		struct tree_member *member =
			tree_root_admit(&carrier->monitor->leader->tree, &carrier->member, report);

		if (!member)
			continue;

		struct session *author = container_of(member, struct session, member);
		int err = unseal(author, report, error);

		if (err && author == carrier)
			return err;
		if (err)
			session_expel(author, error);
	}
	return 0;
}

int session_hear_osd(struct session *session, const struct message *message, struct error *error)
{
	struct leader *leader = session->monitor->leader;

	if (message->type == MSG_TREE_REPORTS)
		return receive_reports(session, message->body, error);
	if (message->type != MSG_TREE_ACK)
		return leader_receive(leader, session->osd, message, error);
	broadcast_acknowledge(&leader->tree.broadcast, session->osd, message->body);
	return 0;
}

int session_hear_history(struct monitor *monitor, const mon_maps_t *history, struct error *error)
{
	if (!monitor->leader || !monitor->state.restoring)
		return 0;
	if (restore_take_offer(&monitor->leader->restore, monitor->state.map, history))
		return error_set(error, -EBADMSG, "the maps that it handed back do not fit");
	io_defer(monitor->io, &monitor->step);
	return 0;
}
