/* One change is in flight at a time. Whatever is asked for meanwhile goes into the next. */
#include "common/base/log.h"
#include "mon/internal.h"
#include "mon/quotas.h"

#define TICKET_GENERATION_NS SECONDS(3600)
#define PROBE_DURATION_NS SECONDS(2)
#define PROBE_SWEEP_NS SECONDS(1)

enum {
	MAX_WAITING_ALIVE = 256,    /* for one OSD, which repeats what it still wants */
	MAX_PGS_REPORTED = 1 << 18, /* by one OSD, as pg_temps or as jobs */
	MAX_TRIM_STEP = 256
};

static const osdmap_t *map_of(const struct leader *leader)
{
	return leader->monitor->state.map;
}

static uint64_t now_of(const struct leader *leader)
{
	return awake_now(&leader->monitor->clock);
}

static event_t event_of(const struct leader *leader, epoch_t epoch, enum event_kind kind,
			osd_id_t osd)
{
	return (event_t){ io_wall_clock(leader->monitor->io), epoch, kind, osd, { 0 } };
}

static struct osd_wishes *wishes_of(struct leader *leader, osd_id_t osd)
{
	while (leader->osds.count <= (uint32_t)osd)
		APPEND(leader->osds, (struct osd_wishes){ 0 });
	return &leader->osds.items[osd];
}

static void forget_alive(struct osd_wishes *wishes)
{
	FOR_EACH(alive, wishes->alive)
		free(*alive);
	wishes->alive.count = 0;
}

static void forget_boot(struct osd_wishes *wishes)
{
	free(wishes->boot);
	wishes->boot = NULL;
}

static void suspect(struct leader *leader, osd_id_t osd, uint64_t duration_ns)
{
	const osd_info_t *info = osdmap_osd(map_of(leader), osd);

	if (info && !osd_is_dead(info))
		prober_suspect(&leader->monitor->prober, incarnation_of(info), duration_ns);
}

/* Finds those that died while no leader was looking, or after the close watch on them ended. */
static void sweep(struct leader *leader)
{
	leader->swept_ns = now_of(leader);
	FOR_EACH(info, map_of(leader)->osds)
		if (info->exists &&
		    (!info->up || !detector_osd(&leader->detector, info->osd)->sessions))
			suspect(leader, info->osd, 0);
}

struct leader *leader_create(struct monitor *monitor)
{
	struct leader *leader = NEW(struct leader);

	leader->monitor = monitor;
	leader->term = monitor->quorum.raft.log.ballot.term;
	detector_init(&leader->detector, monitor->options, now_of(leader));
	manager_init(&leader->manager, monitor->state.queues, monitor->options->mon_container_term,
		     now_of(leader));
	tree_root_init(&leader->tree, monitor->io, monitor->options->mon_tree_fanout,
		       map_of(leader)->epoch);
	leader_follow_map(leader);
	chronicle_note(&leader->chronicle,
		       event_of(leader, map_of(leader)->epoch, EVENT_LEADER, NO_OSD),
		       "mon.%c leads", MON_LETTER(monitor->quorum.raft.config.self));
	sweep(leader);
	return leader;
}

void leader_free_retired(struct monitor *monitor)
{
	if (!monitor->retired)
		return;
	io_timer_stop(monitor->io, &monitor->draining);
	manager_free(&monitor->retired->manager);
	free(monitor->retired);
	monitor->retired = NULL;
}

static void drain_retired(struct io_timer *timer)
{
	struct monitor *monitor = container_of(timer, struct monitor, draining);

	if (manager_drain(&monitor->retired->manager))
		io_timer_start(monitor->io, timer, 0);
	else
		leader_free_retired(monitor);
}

void leader_destroy(struct leader *leader)
{
	FOR_EACH(wishes, leader->osds) {
		forget_boot(wishes);
		forget_alive(wishes);
		free(wishes->alive.items);
	}
	free(leader->osds.items);
	leader->monitor->planner.manager = NULL;
	detector_free(&leader->detector);
	pg_table_free(&leader->pgs);
	chronicle_free(&leader->chronicle);
	tree_root_free(&leader->tree);
	free(leader->blocklist.items);
	free(leader->restore.offer);
	io_timer_stop(leader->monitor->io, &leader->monitor->more_scheduling);
	leader_free_retired(leader->monitor);
	leader->monitor->retired = leader;
	leader->monitor->draining.fire = drain_retired;
	drain_retired(&leader->monitor->draining);
}

void leader_follow_map(struct leader *leader)
{
	const osdmap_t *map = map_of(leader);

	pg_table_follow(&leader->pgs, map);
	blocklist_follow_map(&leader->blocklist, map, now_of(leader));
	manager_follow_map(&leader->manager, map);
	FOR_EACH(info, map->osds) {
		/* If its id is used again, the sessions need tickets for it anew. */
		if (!info->exists) {
			wishes_of(leader, info->osd)->known_since = 0;
			continue;
		}
		if (!wishes_of(leader, info->osd)->known_since)
			wishes_of(leader, info->osd)->known_since = map->epoch;
		if (info->down_at == map->epoch)
			suspect(leader, info->osd, PROBE_DURATION_NS);
	}
}

void leader_follow_keys(struct leader *leader, key_record_list_t edits)
{
	FOR_EACH(edit, edits) {
		osd_id_t osd = entity_osd(edit->entity);

		if (osd == NO_OSD)
			continue;
		forget_boot(wishes_of(leader, osd));
		if (osdmap_osd(map_of(leader), osd))
			wishes_of(leader, osd)->known_since = edit->since;
	}
}

static void schedule_more(struct io_timer *timer)
{
	leader_schedule(container_of(timer, struct monitor, more_scheduling)->leader);
}

static void schedule_later(struct monitor *monitor)
{
	monitor->more_scheduling.fire = schedule_more;
	io_timer_start(monitor->io, &monitor->more_scheduling, 0);
}

/* The rest follows from a timer, so that the loop sees to everything else first. */
void leader_schedule(struct leader *leader)
{
	struct monitor *monitor = leader->monitor;
	bool more = manager_run(&leader->manager, now_of(leader));
	node_grants_t grants;

	for (int sent = 0; sent < GRANTS_PER_TURN; sent++) {
		osd_id_t osd = manager_next_grants(&leader->manager, &grants);

		if (osd == NO_OSD)
			break;
		sessions_send_grants(monitor, osd, &grants);
	}
	if (more || !TAILQ_EMPTY(&leader->manager.owed))
		schedule_later(monitor);
}

struct cluster_view leader_view(struct leader *leader)
{
	struct monitor *monitor = leader->monitor;

	return (struct cluster_view){ .options = monitor->options,
				      .raft = &monitor->quorum.raft,
				      .state = &monitor->state,
				      .pgs = &leader->pgs,
				      .detector = &leader->detector,
				      .now_ns = now_of(leader),
				      .wall_clock_ns = io_wall_clock(monitor->io),
				      .restore = &leader->restore,
				      .monitors_key = &monitor->quorum.secret,
				      .manager = &leader->manager,
				      .chronicle = &leader->chronicle,
				      .dashboard_url = monitor->dashboard_url };
}

void leader_tick(struct leader *leader)
{
	struct cluster_view view = leader_view(leader);

	chronicle_tick(&leader->chronicle, &view);
	manager_tick(&leader->manager, now_of(leader));
	planner_poll(&leader->monitor->planner, leader->monitor->io, &leader->manager, &leader->pgs,
		     now_of(leader));
	leader_schedule(leader);
	if (now_of(leader) - leader->swept_ns >= PROBE_SWEEP_NS)
		sweep(leader);
}

void leader_osd_arrived(struct leader *leader, osd_id_t osd)
{
	detector_session_opened(&leader->detector, osd, now_of(leader));
}

void leader_osd_left(struct leader *leader, osd_id_t osd)
{
	detector_session_closed(&leader->detector, osd);
	suspect(leader, osd, PROBE_DURATION_NS);
	if (detector_osd(&leader->detector, osd)->sessions)
		return;
	pg_table_session_closed(&leader->pgs, osd);
	forget_boot(wishes_of(leader, osd));
}

void leader_found_dead(struct leader *leader, incarnation_t who)
{
	const osd_info_t *info = osdmap_osd(map_of(leader), who.osd);

	if (!info || info->up_from != who.up_from)
		return;
	wishes_of(leader, who.osd)->dead = who.up_from;
	io_defer(leader->monitor->io, &leader->monitor->step);
}

static int receive_boot(struct leader *leader, osd_id_t osd, const osd_boot_t *boot,
			struct error *error)
{
	struct osd_wishes *wishes = wishes_of(leader, osd);
	int err = boot_check(boot, error);

	if (err || boot_is_stale(map_of(leader), osd, boot))
		return err;
	forget_boot(wishes);
	wishes->boot = must(codec_clone(&osd_boot_codec, boot));
	return 0;
}

static void receive_alive(struct leader *leader, osd_id_t osd, const osd_alive_t *alive)
{
	struct osd_wishes *wishes = wishes_of(leader, osd);
	uint64_t waiting = alive->pg_temps.count;

	FOR_EACH(temp, alive->pg_temps)
		if (temp->osds.count > MAX_POOL_SIZE)
			return;
	FOR_EACH(earlier, wishes->alive)
		waiting += (*earlier)->pg_temps.count;
	if (wishes->alive.count < MAX_WAITING_ALIVE && waiting <= MAX_PGS_REPORTED)
		APPEND(wishes->alive, must(codec_clone(&osd_alive_codec, alive)));
}

static void receive_failures(struct leader *leader, osd_id_t osd, const osd_failures_t *report)
{
	detector_report(&leader->detector, map_of(leader), osd, report, now_of(leader));
	FOR_EACH(failure, report->failures) {
		if (failure->kind == FAILURE_DEAD)
			leader_found_dead(leader, failure->target);
		else if (failure->kind == FAILURE_REFUSED &&
			 osdmap_is_current(map_of(leader), failure->target))
			suspect(leader, failure->target.osd, PROBE_DURATION_NS);
	}
}

int leader_receive(struct leader *leader, osd_id_t osd, const struct message *message,
		   struct error *error)
{
	const osd_mark_me_dead_t *farewell = message->body;

	/* A relay may have held a report back, so it is no sign of life. */
	if (message->type != MSG_OSD_REPORT && message->type != MSG_NODE_REPORT)
		detector_heard(&leader->detector, osd, now_of(leader));
	switch (message->type) {
	case MSG_MON_PING:
		return 0;
	case MSG_OSD_REPORT:
		pg_table_report(&leader->pgs, map_of(leader), osd, message->body);
		chronicle_report(&leader->chronicle, map_of(leader), osd, message->body,
				 now_of(leader));
		return 0;
	case MSG_NODE_REPORT:
		if (((const node_report_t *)message->body)->jobs.count > MAX_PGS_REPORTED ||
		    manager_report(&leader->manager, map_of(leader), osd, message->body,
				   now_of(leader)))
			return error_set(error, -EINVAL,
					 "its report of background work is malformed");
		/* The reports of one turn are scheduled together. */
		schedule_later(leader->monitor);
		return 0;
	case MSG_OSD_BOOT:
		if (receive_boot(leader, osd, message->body, error))
			return -EINVAL;
		break;
	case MSG_OSD_MARK_ME_DEAD:
		leader_found_dead(leader, (incarnation_t){ osd, farewell->up_from });
		break;
	case MSG_OSD_ALIVE:
		receive_alive(leader, osd, message->body);
		break;
	case MSG_OSD_FAILURES:
		receive_failures(leader, osd, message->body);
		break;
	default:
		return error_set(error, -EINVAL, "it sent %s", message_name(message->type));
	}
	io_defer(leader->monitor->io, &leader->monitor->step);
	return 0;
}

static void draft_monitors(struct leader *leader, cluster_info_t *cluster)
{
	addr_list_t voters = { leader->voters, 0 };
	bool same = true;

	FOR_EACH(member, leader->monitor->quorum.raft.roster) {
		if (!member->votes)
			continue;
		same &= voters.count < cluster->mons.count &&
			addr_equal(&member->addr, &cluster->mons.items[voters.count]);
		voters.items[voters.count++] = member->addr;
	}
	if (!same || voters.count != cluster->mons.count)
		cluster->mons = voters;
}

static void draft_cluster(struct leader *leader, struct draft *draft, uint64_t now_ns)
{
	const struct monitor *monitor = leader->monitor;
	cluster_info_t *cluster = &draft->increment.cluster;

	cluster->fsid = monitor->quorum.fsid;
	draft_monitors(leader, cluster);
	cluster->read_lease_max_ns =
		MAX(cluster->read_lease_max_ns, monitor->options->read_lease_interval);
	if (!draft->map->epoch || now_ns - monitor->generation_ns >= TICKET_GENERATION_NS)
		cluster->ticket_generation++;
}

/* Proofs come before opinions, and both before what the OSDs concerned still ask for. */
static void draft_osds(struct leader *leader, struct draft *draft, uint64_t now_ns)
{
	for (uint32_t osd = 0; osd < leader->osds.count; osd++) {
		struct osd_wishes *wishes = &leader->osds.items[osd];

		if (wishes->dead)
			draft_mark_dead(draft, (incarnation_t){ osd, wishes->dead });
		wishes->dead = 0;
	}
	detector_judge(&leader->detector, draft, now_ns);
	for (uint32_t osd = 0; osd < leader->osds.count; osd++) {
		struct osd_wishes *wishes = &leader->osds.items[osd];

		if (wishes->boot && boot_is_stale(draft->map, osd, wishes->boot))
			forget_boot(wishes);
		if (wishes->boot)
			detector_boot(&leader->detector, draft, osd, wishes->boot, now_ns);
		FOR_EACH(alive, wishes->alive)
			draft_alive(draft, osd, *alive);
	}
}

static void note_osd_change(struct leader *leader, const osd_info_t *next, epoch_t epoch)
{
	const osd_info_t *before = osdmap_osd(map_of(leader), next->osd);
	enum down_cause cause = detector_cause(&leader->detector, next);
	struct chronicle *chronicle = &leader->chronicle;
	osd_id_t osd = next->osd;

	if (next->up_from == epoch)
		chronicle_note(chronicle, event_of(leader, epoch, EVENT_UP, osd), "osd.%d is up",
			       osd);
	if (next->down_at == epoch)
		chronicle_note(chronicle, event_of(leader, epoch, EVENT_DOWN, osd),
			       "osd.%d is down%s%s", osd, cause ? ": " : "",
			       down_cause_text(cause));
	if (next->dead_epoch == epoch)
		chronicle_note(chronicle, event_of(leader, epoch, EVENT_DEAD, osd),
			       "osd.%d is dead", osd);
	if (before && before->in != next->in)
		chronicle_note(chronicle,
			       event_of(leader, epoch, next->in ? EVENT_IN : EVENT_OUT, osd),
			       "osd.%d is %s", osd, next->in ? "in" : "out");
}

/* Waits for a tenth more than it keeps, so that trimming does not double the number of commits. */
static epoch_t choose_trim(const struct leader *leader)
{
	const struct state *state = &leader->monitor->state;
	uint32_t least_kept = leader->monitor->options->mon_min_osdmap_epochs;
	epoch_t oldest = state->oldest->epoch,
		threshold = oldest + MIN(least_kept / 10, MAX_TRIM_STEP);

	if (!oldest)
		return 1;
	if (state->map->epoch < threshold + least_kept)
		return 0;
	epoch_t trim_to = pg_table_trim_to(&leader->pgs, state->map->epoch, least_kept);

	return trim_to > threshold ? MIN(trim_to, oldest + MAX_TRIM_STEP) : 0;
}

/* Adds all else that is due to the draft, and proposes it if there is anything to it. */
static void propose(struct leader *leader, struct draft *draft, state_change_t change)
{
	struct monitor *monitor = leader->monitor;
	struct builder increment = { 0 }, encoded = { 0 };
	uint64_t now_ns = now_of(leader);
	void *borrowed = NULL;
	secret_t salt;

	/* An OSD must not boot in the epoch that takes its key. */
	leader_follow_keys(leader, change.key_edits);
	if (monitor->state.restoring) {
		borrowed = restore_decide(&leader->restore, &monitor->state, &change);
	} else {
		change.trim_to = choose_trim(leader);
		draft_cluster(leader, draft, now_ns);
		draft_osds(leader, draft, now_ns);
		quotas_judge(&leader->pgs, draft);
		blocklist_expire(&leader->blocklist, draft, now_ns);
	}
	if (draft_finish(draft))
		change.increment =
			must_encode(&osdmap_increment_codec, &draft->increment, &increment);
	/* Each monitor was seeded with keys. The first leader's become everybody's. */
	if (!draft->map->epoch) {
		change.keys = *monitor->state.keys;
		change.salt = (secret_list_t){ &salt, 1 };
		io_random(monitor->io, &salt, sizeof(salt));
	}
	FOR_EACH(info, draft->increment.osds)
		note_osd_change(leader, info, draft->increment.epoch);
	change.events = leader->chronicle.unproposed.list;
	if (change.increment.length || change.trim_to || change.answers.count ||
	    change.events.count || change.history.count)
		leader->proposed = raft_propose(
			&monitor->quorum.raft, must_encode(&state_change_codec, &change, &encoded));
	events_free(&leader->chronicle.unproposed);
	FOR_EACH(wishes, leader->osds)
		forget_alive(wishes);
	free(borrowed);
	builder_free(&increment);
	builder_free(&encoded);
}

static void note_command(struct leader *leader, epoch_t epoch, const key_record_t *caller,
			 const struct command *command)
{
	if (!command->is_routine)
		chronicle_note(&leader->chronicle, event_of(leader, epoch, EVENT_COMMAND, NO_OSD),
			       "by command of %.*s: %s", BYTES_ARG(caller->entity),
			       command->status.text);
}

static void propose_removal(struct leader *leader, member_id_t member, answer_t *answer)
{
	state_change_t change = { .answers = { answer, 1 },
				  .events = leader->chronicle.unproposed.list };
	struct builder encoded = { 0 };

	leader->proposed =
		raft_propose_removal(&leader->monitor->quorum.raft, member,
				     must_encode(&state_change_codec, &change, &encoded));
	events_free(&leader->chronicle.unproposed);
	builder_free(&encoded);
}

static bool is_committing(const struct leader *leader)
{
	const struct monitor *monitor = leader->monitor;

	return MAX(leader->proposed, monitor->quorum.raft.roster_index) > monitor->applied;
}

void leader_decide(struct leader *leader)
{
	struct draft draft;

	if (is_committing(leader))
		return;
	draft_begin(&draft, map_of(leader));
	propose(leader, &draft, (state_change_t){ 0 });
	draft_free(&draft);
}

static mon_command_reply_t *reply_with(const struct leader *leader, int result,
				       const answer_t *answer)
{
	mon_command_reply_t reply = { answer->request.tid, result, map_of(leader)->epoch,
				      answer->status, answer->output };

	return must(codec_clone(&mon_command_reply_codec, &reply));
}

/* The answer to a change is committed with it, and found when the command is offered again. */
mon_command_reply_t *leader_run_command(struct leader *leader, request_id_t request,
					const key_record_t *caller, struct command *command)
{
	struct monitor *monitor = leader->monitor;
	struct cluster_view view = leader_view(leader);
	mon_command_reply_t *reply = NULL;
	struct draft draft;

	if (command_changes_map(command)) {
		const answer_t *given = state_answer(&monitor->state, request);

		if (given || is_committing(leader))
			return given ? reply_with(leader, 0, given) : NULL;
		io_random(monitor->io, &view.fresh, sizeof(view.fresh));
	}
	draft_begin(&draft, map_of(leader));
	view.caller = caller;
	view.services = sessions_services(monitor);
	command_run(command, &view, &draft);
	json_decref(view.services);
	if (monitor->state.restoring && !draft_is_empty(&draft)) {
		command->result =
			error_set(&command->status, -EAGAIN,
				  "the map cannot change while the restored monitors wait "
				  "for OSDs; `health` names them");
		free(command->key_edits);
		command->key_edits = NULL;
		draft_free(&draft);
		draft_begin(&draft, map_of(leader));
	}
	char *output = command->output
			       ? must(json_dumps(command->output, JSON_COMPACT | JSON_ENCODE_ANY))
			       : NULL;
	answer_t answer = { request, bytes_of_string(command->status.text),
			    bytes_of_string(output) };

	if (command->removes) {
		note_command(leader, map_of(leader)->epoch, caller, command);
		propose_removal(leader, command->removes->id, &answer);
	} else if (draft_is_empty(&draft) && !command->queues && !command->key_edits) {
		reply = reply_with(leader, command->result, &answer);
	} else {
		note_command(leader, draft.increment.epoch, caller, command);
		propose(leader, &draft,
			(state_change_t){ .answers = { &answer, 1 },
					  .key_edits = command->key_edits
							       ? *command->key_edits
							       : (key_record_list_t){ 0 },
					  .queues = { command->queues, command->queues != NULL } });
	}
	free(output);
	draft_free(&draft);
	return reply;
}
