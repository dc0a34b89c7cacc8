/*
 * The service manager's stop hook. It proves a death where no other daemon on the machine could,
 * and by the same rule: the map names the incarnation first, and only then is its lock found free.
 */
#include "common/base/mon_host.h"
#include "common/map/mon_client.h"
#include "common/msg/auth.h"
#include "osd/tools/tools.h"

#define PATIENCE_NS SECONDS(3)
/* A lock can outlast its process's exit, until the last write has ended. */
#define RETRY_NS MILLISECONDS(10)

struct coroner {
	struct io *io;
	struct mon_client *mon;
	osd_id_t osd;
	struct io_timer timer;
	uint64_t deadline_ns;
	bool caught_up, ended;
	epoch_t proved; /* the incarnation whose lock was found free, and told in this session */
	int result;
	struct error *error;
};

static void connected(void *owner)
{
	struct coroner *coroner = owner;

	coroner->caught_up = false;
	coroner->proved = 0;
}

static void ignore_map(UNUSED void *owner, UNUSED const osdmap_t *map, UNUSED bytes_t increment)
{
}

static void caught_up(void *owner, UNUSED epoch_t oldest_kept)
{
	struct coroner *coroner = owner;

	coroner->caught_up = true;
	io_timer_start(coroner->io, &coroner->timer, 0);
}

/* Gives -EAGAIN for as long as waiting may help. */
static int examine(struct coroner *coroner)
{
	const osd_info_t *info;
	struct error reason = { "they have sent no map" };
	int err;

	if (!coroner->caught_up || mon_client_lost_since(coroner->mon)) {
		mon_client_explain(coroner->mon, &reason);
		return error_set(coroner->error, -EAGAIN, "cannot tell the monitors: %s",
				 reason.text);
	}
	info = osdmap_osd(mon_client_map(coroner->mon), coroner->osd);
	if (!info || !info->up_from || osd_is_dead(info))
		return 0;
	err = io_probe_lock(coroner->io, &info->lock);
	if (err == -EWOULDBLOCK)
		return error_set(coroner->error, -EAGAIN, "osd.%d still holds its store's lock",
				 coroner->osd);
	if (err == -EREMOTE)
		return error_set(coroner->error, err,
				 "osd.%d last ran on another machine, or before a reboot",
				 coroner->osd);
	if (err)
		return error_set_errno(coroner->error, err, "the lock of osd.%d proves nothing",
				       coroner->osd);
	if (coroner->proved != info->up_from)
		mon_client_send(coroner->mon, MSG_OSD_MARK_ME_DEAD,
				&(osd_mark_me_dead_t){ info->up_from });
	coroner->proved = info->up_from;
	return error_set(coroner->error, -EAGAIN, "the monitors have not confirmed the death");
}

static void try_again(struct io_timer *timer)
{
	struct coroner *coroner = container_of(timer, struct coroner, timer);

	coroner->result = examine(coroner);
	coroner->ended = coroner->result != -EAGAIN || io_now(coroner->io) >= coroner->deadline_ns;
	if (!coroner->ended)
		io_timer_start(coroner->io, timer, RETRY_NS);
}

static int hold_inquest(struct loop *loop, struct mon_client_config *config, struct error *error)
{
	struct coroner coroner = { .io = config->io,
				   .osd = entity_osd(bytes_of_string(config->key.entity)),
				   .timer.fire = try_again,
				   .deadline_ns = io_now(config->io) + PATIENCE_NS,
				   .error = error };
	int err;

	config->owner = &coroner;
	err = mon_client_create(config, &coroner.mon);
	if (err)
		return error_set_errno(error, err, "cannot set out for the monitors");
	io_timer_start(coroner.io, &coroner.timer, RETRY_NS);
	while (!coroner.ended)
		loop_turn(loop, NULL);
	io_timer_stop(coroner.io, &coroner.timer);
	mon_client_destroy(coroner.mon);
	return coroner.result == -EAGAIN ? -ETIMEDOUT : coroner.result;
}

int tool_prove_dead(const struct daemon_setup *setup, struct loop *loop,
		    UNUSED char *const *operands, struct error *error)
{
	const struct options *options = setup->options;
	struct messenger_config messenger = { .io = setup->io,
					      .secure = strcmp(options->ms_mode, "secure") == 0,
					      .settings = messenger_settings(options) };
	struct mon_client_config config = {
		.io = setup->io, .connected = connected, .map = ignore_map, .caught_up = caught_up
	};
	char entity[ENTITY_NAME_SIZE];
	addr_t mons[MAX_MONS];
	int count = mon_host_read(options, mons, error), err;

	if (count <= 0)
		return count ? count
			     : error_set(error, -EINVAL, "the option mon_host names no monitor");
	if (guid_parse(options->fsid, &config.fsid))
		return error_set(error, -EINVAL, "the option fsid must be the cluster's UUID");
	config.mons = (addr_list_t){ mons, (uint32_t)count };
	snprintf(entity, sizeof(entity), "osd.%s", setup->id);
	err = keyring_find(options->keyring, entity, &config.key, error);
	if (!err)
		err = messenger_create(&messenger, &config.messenger, error);
	if (err)
		return err;
	err = hold_inquest(loop, &config, error);
	messenger_destroy(config.messenger);
	return err;
}
