/* An OSD's life: starting, booting into the map, being marked down, and stopping. */
#include "common/base/log.h"
#include "common/base/mon_host.h"
#include "osd/daemon.h"
#include "osd/ops/request.h"
#include "osd/recovery/recovery.h"

#define LONGEST_TICK_NS MILLISECONDS(50)
#define REPEAT_EVERY_NS SECONDS(1)
#define SWEEP_EVERY_NS SECONDS(10)
#define STOP_TIMEOUT_NS SECONDS(2)
#define REBUILD_ADVICE "; --rebuild makes a new store, which the other OSDs fill"

static void leave(struct osd *osd, const char *failure)
{
	if (!osd->exited)
		osd->host->exit(osd->host, failure);
	osd->exited = true;
}

static const osd_info_t *own_info(const struct osd *osd)
{
	return osd->service.map ? osdmap_osd(osd->service.map, osd->service.self.osd) : NULL;
}

static bool owes_mark_me_dead(const struct osd *osd)
{
	const osd_info_t *info = own_info(osd);

	return info && info->up_from == osd->retired_up_from && !osd_is_dead(info);
}

void osd_announce(struct osd *osd)
{
	const struct options *options = osd->service.options;
	struct store_status store;

	if (owes_mark_me_dead(osd))
		mon_client_send(osd->mon, MSG_OSD_MARK_ME_DEAD,
				&(osd_mark_me_dead_t){ osd->retired_up_from });
	if (osd->service.self.up_from || osd->stopping || !osd->caught_up || !osd->run_is_counted ||
	    !rejoin_is_due(osd))
		return;
	store_status(osd->service.store, &store);
	if (osdmap_has_retired(osd->service.map, osd->service.self.osd, store.id)) {
		leave(osd, STORE_IS_RETIRED);
		return;
	}
	mon_client_send(osd->mon, MSG_OSD_BOOT,
			&(osd_boot_t){
				.epoch = osd->service.map->epoch,
				.boot_nonce = osd->boot_nonce,
				.addr = osd->addr,
				.store_id = store.id,
				.store_runs = store.runs,
				.lock = store.lock,
				.host = bytes_of_string(options->host),
				.rack = bytes_of_string(options->rack),
				.total_bytes = store.total_bytes,
				.rejoining = osd->retired_up_from != 0,
			});
}

static void set_incarnation(struct osd *osd, epoch_t up_from)
{
	struct pg_service *service = &osd->service;

	if (!up_from) {
		osd->retired_up_from = service->self.up_from;
		io_random(service->io, &osd->boot_nonce, sizeof(osd->boot_nonce));
	}
	service->self.up_from = up_from;
	peers_set_self(service->peers, service->self);
	recovery_note_manager(service);
}

/* The gate closes, and every PG drops its requests, before anybody is told. */
static void stop_serving(struct osd *osd)
{
	osd->stopping = true;
	if (osd->service.self.up_from) {
		set_incarnation(osd, 0);
		leases_follow_map(&osd->service.leases, osd->service.map, false);
		maps_restart_pgs(osd);
	}
	osd_announce(osd);
}

static void on_stop_timeout(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, stop_timer);

	leave(osd, osd->failure.text[0] ? osd->failure.text : NULL);
}

static void stop_when_dead(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, stop_timer);

	stop_serving(osd);
	timer->fire = on_stop_timeout;
	io_timer_start(osd->service.io, timer, owes_mark_me_dead(osd) ? STOP_TIMEOUT_NS : 0);
}

/* From a timer, since a failure can be found in the middle of a PG's work. */
void osd_stop(struct osd *osd)
{
	if (osd->stop_timer.fire)
		return;
	osd->stop_timer.fire = stop_when_dead;
	io_timer_start(osd->service.io, &osd->stop_timer, 0);
}

static void fail(struct pg_service *service, const char *reason)
{
	struct osd *osd = osd_of(service);

	if (!osd->failure.text[0])
		error_set(&osd->failure, -EIO, "%s", reason);
	osd_stop(osd);
}

static void follow_own_state(struct osd *osd, bool gap)
{
	struct pg_service *service = &osd->service;
	const osd_info_t *info = own_info(osd);
	struct store_status store;

	store_status(service->store, &store);
	if (service->self.up_from && (gap || !osdmap_is_current(service->map, service->self))) {
		log_warn("%s at epoch %" PRIu32 ", so this OSD boots again",
			 gap ? "maps were missed" : "marked down", service->map->epoch);
		rejoin_begin(osd);
		set_incarnation(osd, 0);
	} else if (!service->self.up_from && info && info->boot_nonce == osd->boot_nonce) {
		/* After a gap, this incarnation may have begun, and even ended, unseen. */
		set_incarnation(osd, info->up_from);
		if (osd->stopping || !info->up || info->up_from != service->map->epoch) {
			set_incarnation(osd, 0);
			return;
		}
		log_info("up from epoch %" PRIu32, info->up_from);
		if (!osd->has_been_ready)
			osd->host->ready(osd->host);
		osd->has_been_ready = true;
	} else if (osd->retired_up_from && info && info->store_id != store.id) {
		fail(service, "another store has taken this OSD's id");
	}
}

static void tell_peers(struct pg_service *service)
{
	FOR_EACH(peer, service->map->osds) {
		incarnation_t who = { peer->osd, peer->up_from };

		if (!peer->exists || peer->osd == service->self.osd)
			continue;
		if (peer->up)
			peers_set_up(service->peers, who, &peer->addr);
		else
			peers_set_down(service->peers, who);
	}
}

static bool is_revoked(void *map, const identity_t *ticket)
{
	return osdmap_revokes(map, ticket->serial);
}

static bool is_void(void *map, const identity_t *ticket)
{
	return is_revoked(map, ticket) || tickets_expired(map, ticket->generation);
}

/* A connection outlasts its ticket, unless a revocation may have come and gone in a gap. */
static void expel_revoked(struct osd *osd, bool gap)
{
	if (gap || osd->maps.newest->revocations.count)
		messenger_expel(osd->messenger, gap ? is_void : is_revoked, osd->maps.newest);
}

static void on_map(void *owner, const osdmap_t *map, bytes_t increment)
{
	struct osd *osd = owner;
	struct pg_service *service = &osd->service;
	osdmap_t *previous = maps_take(osd, map, increment);

	expel_revoked(osd, !previous);
	follow_own_state(osd, !previous);
	/* Grants stop before any PG can answer a probe at this epoch. */
	leases_follow_map(&service->leases, service->map, service->self.up_from);
	if (service->self.up_from)
		tell_peers(service);
	maps_advance_pgs(osd, previous);
	free(previous);
	heartbeat_follow_map(osd);
	relay_follow_map(osd);
	pg_service_survey(service);
	dispatch_held(osd);
	requests_wake_blocked(service);
	io_defer(service->io, &service->report);
	if (osd->stopping && !owes_mark_me_dead(osd))
		io_timer_start(service->io, &osd->stop_timer, 0);
}

static void on_run_counted(struct store_waiter *waiter)
{
	struct osd *osd = container_of(waiter, struct osd, counting_run);

	osd->run_is_counted = true;
	osd_announce(osd);
}

/* A store that was put back from a copy would vouch for writes that it no longer has. */
static void count_run(struct osd *osd)
{
	const osd_info_t *info = own_info(osd);
	struct store_status store;
	struct error why;

	store_status(osd->service.store, &store);
	osd->counting_run.done = on_run_counted;
	if (info && info->store_id == store.id && info->store_runs > store.runs) {
		error_set(&why, 0,
			  "the store in %s is an older copy: it has run %" PRIu64
			  " times, and the monitors know of %" PRIu64 REBUILD_ADVICE,
			  osd->service.options->osd_data, store.runs, info->store_runs);
		fail(&osd->service, why.text);
		return;
	}
	store_count_run(osd->service.store);
	store_commit(osd->service.store, &osd->counting_run);
}

/* Options may have been set while it was stopped, or before it existed. It has not booted yet. */
static void finish_starting(struct osd *osd)
{
	if (!daemon_configure(osd->host, osd->service.map->cluster.settings, EFFECT_RESTART)) {
		count_run(osd);
		return;
	}
	osd->exited = true;
	osd->host->start_again(osd->host);
}

static void on_caught_up(void *owner, epoch_t oldest_kept)
{
	struct osd *osd = owner;

	osd->caught_up = osd->service.map != NULL;
	if (osd->caught_up) {
		maps_trim(osd, oldest_kept);
		daemon_configure(osd->host, osd->service.map->cluster.settings, EFFECT_LIVE);
		daemon_note_monitors(osd->host, osd->service.map->cluster.mons);
	}
	if (osd->caught_up && !osd->counting_run.done && !osd->exited)
		finish_starting(osd);
	osd_announce(osd);
}

static void on_connected(void *owner)
{
	struct osd *osd = owner;

	osd->caught_up = false;
	osd_announce(osd);
	report_everything(osd);
	recovery_note_manager(&osd->service);
}

static mon_maps_t *on_recall(void *owner)
{
	return maps_recall(owner);
}

static void on_granted(void *owner, const node_grants_t *grants)
{
	recovery_take_grants(&((struct osd *)owner)->service, grants);
}

static void report_jobs(struct pg_service *service, const node_report_t *report)
{
	relay_report(osd_of(service), REPORT_NODE, report);
}

static void on_rejected(void *owner, UNUSED int error, const char *reason)
{
	struct osd *osd = owner;

	if (osd->service.map)
		log_error("%s", reason);
	else
		fail(&osd->service, reason);
}

/* It counts only the time in which this process ran, since a pause stops the workers too. */
static void watch_disk(struct osd *osd, uint64_t ran_ns)
{
	struct disk_watchdog *watchdog = &osd->watchdog;
	struct store_status store;

	store_status(osd->service.store, &store);

	bool same = store.oldest_io_started_ns &&
		    store.oldest_io_started_ns == watchdog->oldest_io_started_ns;

	watchdog->oldest_io_started_ns = store.oldest_io_started_ns;
	watchdog->hung_ns = same ? watchdog->hung_ns + ran_ns : 0;
	watchdog->slowest_ns[0] = MAX(watchdog->slowest_ns[0], watchdog->hung_ns);
	if (watchdog->hung_ns >= osd->service.options->osd_disk_timeout)
		fail(&osd->service, "the disk has not answered within osd_disk_timeout");
}

static void sweep(struct osd *osd, uint64_t now_ns)
{
	clients_expire(&osd->service);
	memory_take_back(osd);
	requests_expire_answers(&osd->service, now_ns);
	osd->watchdog.slowest_ns[1] = osd->watchdog.slowest_ns[0];
	osd->watchdog.slowest_ns[0] = 0;
}

static uint64_t tick_period(const struct options *options)
{
	return MIN(MIN(options->read_lease_interval, options->osd_heartbeat_grace) / 8,
		   LONGEST_TICK_NS);
}

static void on_tick(struct io_timer *timer)
{
	struct osd *osd = container_of(timer, struct osd, tick);
	struct pg_service *service = &osd->service;
	uint64_t now = io_now(service->io), period = tick_period(service->options);
	uint64_t passed = now - osd->ticked_ns, ran = MIN(passed, 2 * period);

	osd->ticked_ns = now;
	io_timer_start(service->io, timer, period);
	watch_disk(osd, ran);
	heartbeat_tick(osd, now, passed - ran);
	requests_wake_blocked(service);
	recovery_tick(service);
	if (now - osd->repeated_ns >= REPEAT_EVERY_NS) {
		osd->repeated_ns = now;
		pg_service_survey(service);
		osd_announce(osd);
		report_everything(osd);
		dispatch_held(osd);
		PG_FOREACH(pg, service)
		{
			requests_shed(pg);
			requests_wake(pg);
			recovery_retry(pg);
		}
	}
	if (now - osd->swept_ns >= SWEEP_EVERY_NS) {
		osd->swept_ns = now;
		sweep(osd, now);
	}
}

static void run_report(struct io_task *task)
{
	report_changes(container_of(task, struct osd, service.report));
}

static void run_renew(struct io_task *task)
{
	heartbeat_renew(container_of(task, struct osd, service.renew));
}

static void run_recover(struct io_task *task)
{
	recovery_run(container_of(task, struct pg_service, recover));
}

static void run_make_room(struct io_task *task)
{
	memory_make_room(container_of(task, struct osd, service.make_room));
}

static void run_unblock(struct io_task *task)
{
	requests_wake_blocked(container_of(task, struct pg_service, unblock));
}

static void on_store_failed(void *owner, const char *reason)
{
	fail(&((struct osd *)owner)->service, reason);
}

static void on_store_relieved(void *owner)
{
	requests_wake_blocked(&((struct osd *)owner)->service);
}

static int open_store(struct osd *osd, const guid_t *fsid, bool mkfs, struct error *error)
{
	const struct options *options = osd->service.options;
	struct store_config config = {
		.io = osd->service.io,
		.path = options->osd_data,
		.fsid = *fsid,
		.osd = osd->service.self.osd,
		.memory_bytes = memory_for_store(options->osd_memory_target),
		.size_bytes = options->osd_size,
		.journal_bytes = options->osd_journal_size,
		.owner = osd,
		.failed = on_store_failed,
		.relieved = on_store_relieved,
	};
	int err = mkfs ? store_format(&config, error) : 0;

	if (!err)
		err = store_open(&config, &osd->service.store, error);
	leases_init(&osd->service.leases, config.osd, options->read_lease_interval,
		    io_now(config.io));
	if (!err)
		err = pg_load_all(&osd->service, error);
	if (!mkfs && store_error_is_damage(err)) {
		struct error cause = *error;

		error_set(error, err, "%s" REBUILD_ADVICE, cause.text);
	}
	return err;
}

static int find_ticket_key(void *owner, const identity_t *identity, bytes_t encoded, secret_t *key)
{
	struct osd *osd = owner;

	if (osd->maps.newest && is_void(osd->maps.newest, identity))
		return -EKEYEXPIRED;
	return ticket_key(&osd->key.secret, encoded, key);
}

static void on_accepted(void *owner, struct connection *connection)
{
	dispatch_accept(owner, connection);
}

static const credential_t *ticket_for(void *owner, osd_id_t peer)
{
	return mon_client_ticket(((struct osd *)owner)->mon, peer);
}

static void on_peer_message(void *owner, incarnation_t from, UNUSED enum lane lane,
			    struct message *message)
{
	if (message->type < MSG_GROUP_PEER)
		relay_hear_peer(owner, from.osd, message);
	else
		dispatch_peer_message(&((struct osd *)owner)->service, from, message);
}

static struct connection *connect_gauge(struct link_gauge *gauge, const gauge_end_t *target,
					const struct connection_handlers *handlers)
{
	return mon_client_dial(container_of(gauge, struct osd, gauge)->mon, target, handlers,
			       gauge);
}

static void on_refused(void *owner, incarnation_t peer)
{
	heartbeat_note_refusal(owner, peer);
}

static int start_listening(struct osd *osd, const struct handshake_ops *handshake,
			   struct error *error)
{
	struct pg_service *service = &osd->service;
	int err = addr_parse(service->options->public_addr, 0, &osd->addr, error);
	struct messenger_config config = {
		.io = service->io,
		.secure = strcmp(service->options->ms_mode, "secure") == 0,
		.source = osd->addr,
		.handshake = handshake,
		.settings = messenger_settings(service->options),
		.credit_bytes = service->options->osd_memory_target / 4,
		.reply_bytes = service->options->osd_memory_target / 8,
		.overdrawn = &service->make_room,
		.replies_taken = &service->unblock,
	};

	if (!err)
		err = messenger_create(&config, &osd->messenger, error);
	if (err)
		return err;
	service->peers = must(peers_create(&(struct peers_config){
		service->io, osd->messenger, osd, ticket_for, on_peer_message, on_refused,
		service->options->osd_memory_target + MAX_BODY_BYTES + MAX_DATA_BYTES }));
	peers_set_self(service->peers, service->self);
	return messenger_listen(osd->messenger, &osd->addr,
				&(struct listener_config){ osd, find_ticket_key, on_accepted },
				error);
}

static int check_options(const struct options *options, guid_t *fsid, struct error *error)
{
	if (guid_parse(options->fsid, fsid))
		return error_set(error, -EINVAL, "the option fsid must be the cluster's UUID");
	if (!options->osd_data[0] || !options->public_addr[0])
		return error_set(error, -EINVAL,
				 "an OSD needs the options osd_data and public_addr");
	if (MAX(strlen(options->host), strlen(options->rack)) > MAX_LABEL_BYTES)
		return error_set(error, -EINVAL, "host and rack may have at most %d bytes",
				 MAX_LABEL_BYTES);
	return 0;
}

/* The store comes after all that a wrong option can fail, so that such a start changes nothing. */
static int start(struct osd *osd, const struct daemon_setup *setup,
		 const struct handshake_ops *handshake, struct error *error)
{
	addr_t mons[MAX_MONS];
	struct mon_client_config config = {
		.io = setup->io,
		.key = osd->key,
		.wants_history = true,
		.owner = osd,
		.connected = on_connected,
		.map = on_map,
		.caught_up = on_caught_up,
		.recall = on_recall,
		.granted = on_granted,
		.fill_ping = relay_fill_ping,
		.heard = relay_hear_leader,
		.rejected = on_rejected,
	};
	int err = check_options(setup->options, &config.fsid, error);
	int count = err ? err : mon_host_read(setup->options, mons, error);

	if (count <= 0)
		return count ? count
			     : error_set(error, -EINVAL, "the option mon_host names no monitor");
	if (osd->service.self.osd == NO_OSD)
		return error_set(error, -EINVAL, "an OSD's id is a number below %d", MAX_OSDS);
	err = start_listening(osd, handshake, error);
	if (!err)
		err = open_store(osd, &config.fsid, setup->mkfs, error);
	if (err)
		return err;
	config.messenger = osd->messenger;
	config.mons = (addr_list_t){ mons, (uint32_t)count };
	err = mon_client_create(&config, &osd->mon);
	return err ? error_set_errno(error, err, "cannot set out for the monitors") : 0;
}

int osd_start(const struct daemon_setup *setup, const struct named_key *key,
	      const struct handshake_ops *handshake, struct osd **started, struct error *error)
{
	struct osd *osd = NEW(struct osd);

	osd->service = (struct pg_service){
		.io = setup->io,
		.options = setup->options,
		.self = { entity_osd(bytes_of_string(key->entity)), 0 },
		.report.run = run_report,
		.renew.run = run_renew,
		.recover.run = run_recover,
		.unblock.run = run_unblock,
		.make_room.run = run_make_room,
		.deliver = dispatch_peer_message,
		.report_jobs = report_jobs,
		.fail = fail,
	};
	pg_service_init(&osd->service);
	recovery_init(&osd->service);
	relay_init(osd);
	osd->gauge = (struct link_gauge){ .io = setup->io, .connect = connect_gauge };
	TAILQ_INIT(&osd->held);
	osd->host = setup->host;
	osd->key = *key;
	io_random(setup->io, &osd->boot_nonce, sizeof(osd->boot_nonce));

	int err = start(osd, setup, handshake, error);

	if (err) {
		osd_destroy(osd);
		return err;
	}
	osd->tick.fire = on_tick;
	osd->ticked_ns = io_now(setup->io);
	io_timer_start(setup->io, &osd->tick, 0);
	*started = osd;
	return 0;
}

void osd_destroy(struct osd *osd)
{
	rejoin_destroy(osd);
	gauge_stop(&osd->gauge);
	if (osd->mon)
		mon_client_destroy(osd->mon);
	if (osd->service.peers)
		peers_destroy(osd->service.peers);
	if (osd->messenger)
		messenger_destroy(osd->messenger);
	if (osd->service.store)
		store_close(osd->service.store);
	dispatch_destroy(osd);
	heartbeat_destroy(osd);
	relay_destroy(osd);
	clients_destroy(&osd->service);
	recovery_destroy(&osd->service);
	pg_service_destroy(&osd->service);
	maps_destroy(osd);
	free(osd);
}
