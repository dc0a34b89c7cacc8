/* Starts and stops a monitor, and keeps its state and its role in step with Raft. */
#include "common/base/crc32c.h"
#include "common/base/log.h"
#include "common/base/mon_host.h"
#include "common/map/join_token.h"
#include "mon/backup.h"
#include "mon/inspect.h"
#include "mon/internal.h"

#define LONGEST_TICK_NS MILLISECONDS(50)
#define RAFT_MESSAGE_BYTES KIB(256)

static void finish(struct monitor *monitor, const char *failure)
{
	monitor->exited = true;
	monitor->host->exit(monitor->host, failure);
}

static void step_down(struct monitor *monitor)
{
	struct leader *leader = monitor->leader;

	monitor->leader = NULL;
	sessions_close(monitor, false);
	leader_destroy(leader);
}

static int apply_entry(struct monitor *monitor, bytes_t data)
{
	struct arena *arena = must(arena_new());
	uint32_t generation = monitor->state.map->cluster.ticket_generation;
	state_change_t change = { 0 };
	int err = codec_decode(&state_change_codec, data, arena, &change);

	if (!err)
		err = state_apply(&monitor->state, &change);
	if (!err && monitor->leader)
		leader_follow_keys(monitor->leader, change.key_edits);
	if (!err && change.history.count) {
		log_info("%s at epoch %u",
			 change.restored ? "the restore is complete" : "got maps back",
			 monitor->state.map->epoch);
		/* What a leader knows follows the maps one by one. The next step makes another. */
		if (monitor->leader)
			step_down(monitor);
	}
	if (!err && change.increment.length && monitor->leader) {
		leader_follow_map(monitor->leader);
		sessions_follow_map(monitor);
	}
	if (!err && change.queues.count && monitor->leader)
		sched_configure(monitor->leader->manager.sched, monitor->state.queues);
	if (monitor->state.map->cluster.ticket_generation != generation)
		monitor->generation_ns = awake_now(&monitor->clock);
	arena_free(arena);
	return err;
}

static int apply_committed(struct monitor *monitor)
{
	const struct raft *raft = &monitor->quorum.raft;
	int err = 0;

	if (monitor->applied < raft->log.snapshot.index) {
		err = state_decode(&monitor->state, raft->log.snapshot.state);
		monitor->applied = raft->log.snapshot.index;
		monitor->log_bytes = 0;
	}
	while (!err && monitor->applied < raft->commit) {
		bytes_t data = raft_log_entry(&raft->log, ++monitor->applied)->data;

		monitor->log_bytes += data.length + sizeof(raft_entry_t);
		if (data.length)
			err = apply_entry(monitor, data);
	}
	return err;
}

/* Only once the log outweighs the snapshot, so that rewriting it at most doubles what is written.
 */
static void compact(struct monitor *monitor)
{
	struct raft *raft = &monitor->quorum.raft;
	struct builder state = { 0 };

	if (monitor->log_bytes <= raft->log.snapshot.state.length)
		return;
	state_encode(&monitor->state, &state);
	raft_compact(raft, monitor->applied, builder_bytes(&state));
	builder_free(&state);
	monitor->log_bytes = 0;
}

/* A restart sees only the snapshot until it hears from a leader, so settings go there at once. */
static void follow_settings(struct monitor *monitor)
{
	cluster_setting_list_t settings = monitor->state.map->cluster.settings;
	struct builder encoded = { 0 };
	bytes_t all = must_encode(&cluster_setting_list_codec, &settings, &encoded);
	uint32_t digest = settings.count ? crc32c(0, all.data, all.length) : 0;

	if (digest != monitor->settings_digest &&
	    monitor->applied > monitor->quorum.raft.log.snapshot.index)
		monitor->log_bytes = UINT32_MAX;
	monitor->settings_digest = digest;
	daemon_configure(monitor->host, settings, EFFECT_LIVE);
	builder_free(&encoded);
	daemon_note_monitors(monitor->host, monitor->state.map->cluster.mons);
}

static void take_start_options(struct monitor *monitor, struct raft_config *config)
{
	daemon_configure(monitor->host, monitor->state.map->cluster.settings, EFFECT_RESTART);
	config->election_timeout_ns = monitor->options->mon_election_timeout;
	monitor->clock.tick_ns = MIN(config->election_timeout_ns / 20, LONGEST_TICK_NS);
}

/* Options may have been set while it was stopped. It has not led yet, so only Raft has read any. */
static void finish_starting(struct monitor *monitor)
{
	struct raft *raft = &monitor->quorum.raft;

	if (monitor->has_started || !(raft->has_caught_up || raft_leads(raft)))
		return;
	monitor->has_started = true;
	take_start_options(monitor, &raft->config);
}

static void follow_roster(struct monitor *monitor)
{
	const struct raft *raft = &monitor->quorum.raft;
	char addr[ADDR_TEXT_SIZE];

	if (raft->roster_index > raft->commit || raft->roster_index == monitor->roster_index)
		return;
	monitor->roster_index = raft->roster_index;
	if (raft->roster_index > raft->log.snapshot.index)
		FOR_EACH(member, raft->roster)
			log_info("the monitors include mon.%c at %s%s", MON_LETTER(member->id),
				 addr_format(&member->addr, addr),
				 member->votes ? "" : ", which is catching up");
	if (!monitor->ready && raft_votes(raft, raft->config.self)) {
		monitor->ready = true;
		monitor->host->ready(monitor->host);
	}
}

static void step(struct io_task *task)
{
	struct monitor *monitor = container_of(task, struct monitor, step);
	struct quorum *quorum = &monitor->quorum;
	struct raft *raft = &quorum->raft;

	if (monitor->exited)
		return;
	if (!quorum->writing && quorum->write_result) {
		finish(monitor, quorum->write_error.text);
		return;
	}
	if (raft->dismissed && !monitor->stop_by_ns) {
		log_warn("this monitor has been removed from the cluster, so it stops");
		monitor_stop(monitor);
	}
	if (monitor->leader &&
	    (!raft_leads(raft) || monitor->leader->term != raft->log.ballot.term)) {
		log_info("no longer leading");
		step_down(monitor);
	}
	uint64_t applied = monitor->applied;

	if (apply_committed(monitor)) {
		finish(monitor, "the replicated log holds a change that this monitor cannot apply");
		return;
	}
	if (monitor->applied != applied)
		follow_settings(monitor);
	finish_starting(monitor);
	follow_roster(monitor);
	if (!monitor->leader && raft_leads(raft)) {
		log_info("leading in term %" PRIu64 " from epoch %u", raft->log.ballot.term,
			 monitor->state.map->epoch);
		monitor->leader = leader_create(monitor);
	}
	/* A command takes along whatever else is due, so neither starves the other. */
	sessions_serve(monitor);
	if (monitor->leader)
		leader_decide(monitor->leader);
	compact(monitor);
	quorum_flush(quorum);
	if (monitor->stop_by_ns && ((raft->role != RAFT_LEADER && !quorum->writing) ||
				    awake_now(&monitor->clock) >= monitor->stop_by_ns))
		finish(monitor, NULL);
}

static void tick(struct io_timer *timer)
{
	struct monitor *monitor = container_of(timer, struct monitor, tick);

	quorum_tick(&monitor->quorum);
	sessions_tick(monitor);
	if (monitor->leader)
		leader_tick(monitor->leader);
	io_defer(monitor->io, &monitor->step);
	io_timer_start(monitor->io, timer, monitor->clock.tick_ns);
}

static void found_dead(void *owner, incarnation_t who)
{
	struct monitor *monitor = owner;

	if (monitor->leader)
		leader_found_dead(monitor->leader, who);
}

/*
 * A key may be committed long before this monitor learns so, and must not be called wrong
 * meanwhile. Proving it opens no session: that takes a key in the state.
 */
static bool find_coming_key(const struct monitor *monitor, const identity_t *identity,
			    secret_t *key)
{
	const struct raft_log *log = &monitor->quorum.raft.log;
	struct arena *arena = must(arena_new());
	bool found = false;

	for (uint64_t index = raft_log_last(log);
	     index > MAX(monitor->applied, log->snapshot.index) && !found; index--) {
		state_change_t change;

		arena_clear(arena);
		if (codec_decode(&state_change_codec, raft_log_entry(log, index)->data, arena,
				 &change))
			continue;
		FOR_EACH(edit, change.key_edits) {
			if (edit->serial && bytes_equal(edit->entity, identity->entity) &&
			    key_fingerprint(&edit->secret) == identity->serial) {
				*key = edit->secret;
				found = true;
			}
		}
	}
	arena_free(arena);
	return found;
}

static int find_key(void *owner, const identity_t *identity, bytes_t encoded UNUSED, secret_t *key)
{
	struct monitor *monitor = owner;
	const secret_t *secret = bytes_equal(identity->entity, bytes_of_string("mon."))
					 ? &monitor->quorum.secret
					 : state_key(&monitor->state, identity->entity);

	if (secret != &monitor->quorum.secret &&
	    (!secret || key_fingerprint(secret) != identity->serial) &&
	    find_coming_key(monitor, identity, key))
		return 0;
	if (!secret || token_has_expired(identity->entity, io_wall_clock(monitor->io)))
		return -EACCES;
	*key = *secret;
	return 0;
}

/* Fills in all but the random part of its id. */
static int read_options(struct monitor *monitor, const char *id, struct raft_config *config,
			struct error *error)
{
	const struct options *options = monitor->options;
	struct quorum *quorum = &monitor->quorum;

	if (!options->mon_data[0])
		return error_set(error, -EINVAL, "mon_data is not set");
	if (guid_parse(options->fsid, &quorum->fsid))
		return error_set(error, -EINVAL, "fsid must be set to a UUID");
	if (id[0] < 'a' || id[0] >= 'a' + MAX_MONS || id[1])
		return error_set(error, -EINVAL, "a monitor's id must be a letter from a to %c",
				 'a' + MAX_MONS - 1);
	config->self = id[0] - 'a';
	int listed = mon_host_read(options, quorum->mon_host.items, error);

	if (listed < 0)
		return listed;
	quorum->mon_host.count = listed;
	if (options->public_addr[0])
		return addr_parse(options->public_addr, DEFAULT_MON_PORT, &config->addr, error);
	if (config->self >= listed || options->mon_host_file[0])
		return error_set(
			error, -EINVAL,
			"mon.%s needs a public_addr, since mon_host does not give its place", id);
	config->addr = quorum->mon_host.items[config->self];
	return 0;
}

/* The monitors' own key stays in their keyrings. The others seed the state, if it is new. */
static int take_keys(struct monitor *monitor, const struct named_key *keys, int count,
		     struct error *error)
{
	state_change_t seed = { 0 };
	int err = -EINVAL;

	for (const struct named_key *key = keys; key < keys + count; key++) {
		if (strcmp(key->entity, "mon.") == 0) {
			monitor->quorum.secret = key->secret;
			err = 0;
		} else {
			APPEND(seed.keys, key_founding(key));
		}
	}
	INVARIANT(state_apply(&monitor->state, &seed) == 0);
	free(seed.keys.items);
	return err ? error_set(error, err, "the keyring has no key for mon.") : 0;
}

static int start_listening(struct monitor *monitor, addr_t addr,
			   const struct handshake_ops *handshake, struct error *error)
{
	struct quorum *quorum = &monitor->quorum;
	/* Whatever `ms_mode` says: keys and tickets travel on these connections. */
	struct messenger_config config = {
		.io = monitor->io,
		.secure = true,
		.source = addr,
		.handshake = handshake,
		.settings = messenger_settings(monitor->options),
		.credit_bytes = MIB(128),
		.client_message_bytes = MIB(4),
	};
	struct listener_config listener = { monitor, find_key, sessions_accept };
	int err = messenger_create(&config, &quorum->messenger, error);

	return err ? err : messenger_listen(quorum->messenger, &addr, &listener, error);
}

static int create_store(struct monitor *monitor, bytes_t backup, struct raft_config *config,
			struct raft_log *log, struct error *error)
{
	struct quorum *quorum = &monitor->quorum;
	struct builder state = { 0 };
	member_id_t random;

	io_random(monitor->io, &random, sizeof(random));
	config->self |= random & INT64_MAX & ~(member_id_t)MEMBER_RANK_MASK;
	state_encode(&monitor->state, &state);
	log->ballot.voted_for = NO_MEMBER;
	raft_log_set_snapshot(log, &(raft_snapshot_t){ .state = builder_bytes(&state) });
	builder_free(&state);
	int err = backup.data ? backup_restore(backup, &quorum->fsid,
					       &(raft_member_t){ config->self, config->addr, true },
					       log, error)
			      : 0;

	if (!err)
		INVARIANT(state_decode(&monitor->state, log->snapshot.state) == 0);
	return err ? err
		   : storage_create(&quorum->storage, monitor->io, monitor->options->mon_data,
				    &(store_owner_t){ quorum->fsid, config->self }, log, error);
}

static int open_store(struct monitor *monitor, struct raft_config *config, struct raft_log *log,
		      struct error *error)
{
	const store_owner_t *owner = &monitor->quorum.storage.owner;
	const char *folder = monitor->options->mon_data;
	char fsid[GUID_TEXT_SIZE];
	struct error cause;
	int err = storage_open(&monitor->quorum.storage, monitor->io, folder, log, &cause);

	if (!err && state_decode(&monitor->state, log->snapshot.state))
		err = error_set(&cause, -EUCLEAN, "the snapshot in %s is damaged", folder);
	if (err == -EUCLEAN)
		return error_set(error, err,
				 "%s; `tenure mon rebuild %c` makes a new one from its peers",
				 cause.text, MON_LETTER(config->self));
	if (err)
		return error_set(error, err, "%s", cause.text);
	if (memcmp(&owner->fsid, &monitor->quorum.fsid, sizeof(guid_t)) != 0)
		return error_set(error, -EINVAL, "%s belongs to another cluster, %s", folder,
				 guid_format(&owner->fsid, fsid));
	if (member_rank(owner->member) != config->self)
		return error_set(error, -EINVAL, "%s belongs to mon.%c", folder,
				 MON_LETTER(owner->member));
	config->self = owner->member;
	return 0;
}

/* Only mon.a founds a cluster: with those in `mon_host`, and if it has keys to begin it with. */
static bool may_found(const struct monitor *monitor, const struct raft_config *config)
{
	return member_rank(config->self) == 0 && monitor->state.keys->count &&
	       addr_equal(&config->addr, &monitor->quorum.mon_host.items[0]);
}

static void start_raft(struct monitor *monitor, struct raft_config *config, struct raft_log *log)
{
	take_start_options(monitor, config);
	daemon_configure(monitor->host, monitor->state.map->cluster.settings, EFFECT_LIVE);
	config->message_bytes = RAFT_MESSAGE_BYTES;
	config->founders = may_found(monitor, config) ? (int)monitor->quorum.mon_host.count : 0;
	io_random(monitor->io, &config->seed, sizeof(config->seed));
	monitor->applied = log->snapshot.index;
	raft_init(&monitor->quorum.raft, config, log, awake_now(&monitor->clock));
	io_timer_start(monitor->io, &monitor->tick, 0);
}

static struct monitor *monitor_new(const struct daemon_setup *setup)
{
	struct monitor *monitor = NEW(struct monitor);

	monitor->io = setup->io;
	monitor->options = setup->options;
	monitor->host = setup->host;
	monitor->clock = (struct awake_clock){ setup->io, LONGEST_TICK_NS, io_now(setup->io), 1 };
	monitor->tick.fire = tick;
	monitor->step.run = step;
	monitor->quorum.io = setup->io;
	monitor->quorum.clock = &monitor->clock;
	monitor->quorum.changed = &monitor->step;
	monitor->prober = (struct prober){ .io = setup->io,
					   .map = &monitor->state.map,
					   .owner = monitor,
					   .found_dead = found_dead };
	monitor->gauge = (struct link_gauge){ .io = setup->io, .connect = link_gauge_connect };
	state_init(&monitor->state);
	TAILQ_INIT(&monitor->sessions);
	TAILQ_INIT(&monitor->busy_sessions);
	return monitor;
}

int monitor_start(const struct daemon_setup *setup, const struct named_key *keys, int key_count,
		  bytes_t backup, const struct handshake_ops *handshake, struct monitor **started,
		  struct error *error)
{
	struct monitor *monitor = monitor_new(setup);
	struct raft_config config = { 0 };
	struct raft_log log = { 0 };
	int err = read_options(monitor, setup->id, &config, error);

	if (!err)
		err = take_keys(monitor, keys, key_count, error);
	/* A twin is told of the lock rather than the port, and a port in use leaves no new store.
	 */
	if (!err && !setup->mkfs)
		err = open_store(monitor, &config, &log, error);
	if (!err)
		err = start_listening(monitor, config.addr, handshake, error);
	if (!err && setup->mkfs)
		err = create_store(monitor, backup, &config, &log, error);
	if (err) {
		raft_log_free(&log);
		monitor_destroy(monitor);
		return err;
	}
	start_raft(monitor, &config, &log);
	*started = monitor;
	monitor->ready = !setup->mkfs;
	if (monitor->ready)
		setup->host->ready(setup->host);
	return 0;
}

void monitor_stop(struct monitor *monitor)
{
	if (!monitor->stop_by_ns)
		monitor->stop_by_ns =
			awake_now(&monitor->clock) + monitor->options->mon_election_timeout / 4;
	raft_retire(&monitor->quorum.raft);
	io_defer(monitor->io, &monitor->step);
}

void monitor_destroy(struct monitor *monitor)
{
	if (monitor->leader)
		step_down(monitor);
	leader_free_retired(monitor);
	sessions_close(monitor, true);
	gauge_stop(&monitor->gauge);
	if (monitor->quorum.messenger)
		messenger_destroy(monitor->quorum.messenger);
	io_timer_stop(monitor->io, &monitor->tick);
	io_cancel(monitor->io, &monitor->step);
	prober_free(&monitor->prober);
	planner_free(&monitor->planner);
	quorum_free(&monitor->quorum);
	state_free(&monitor->state);
	free(monitor);
}

const struct raft *monitor_raft(const struct monitor *monitor)
{
	return &monitor->quorum.raft;
}

const osdmap_t *monitor_map(const struct monitor *monitor)
{
	return monitor->state.map;
}

epoch_t monitor_oldest_epoch(const struct monitor *monitor)
{
	return monitor->state.oldest->epoch;
}

uint64_t monitor_last_report(const struct monitor *monitor, osd_id_t osd, enum report_kind kind)
{
	return monitor->leader->tree.members.items[osd]->reported[kind];
}

bytes_t monitor_increment(const struct monitor *monitor, epoch_t epoch)
{
	return state_increment(&monitor->state, epoch);
}
