/* Connecting a handle, what it then knows of itself, and its end. */
#include "client/api/handles.h"
#include "common/base/mon_host.h"

/* Waits for the first map. */
struct connect_job {
	struct job job;
	struct cluster *cluster;
	uint64_t timeout_ns;
	struct io_timer timer;
	struct error *error;
	int result;
};

static void end_connect(struct job *job, int result)
{
	struct connect_job *connect = container_of(job, struct connect_job, job);

	connect->result = result;
	connect->cluster->connecting = NULL;
	io_timer_stop(engine_io(job->engine), &connect->timer);
	engine_finish(job);
}

static void time_out(struct io_timer *timer)
{
	struct connect_job *connect = container_of(timer, struct connect_job, timer);
	struct error reason;

	mon_client_explain(client_monitor(engine_client(connect->job.engine)), &reason);
	end_connect(&connect->job,
		    error_set(connect->error, -ETIMEDOUT, "cannot reach the cluster in %g s: %s",
			      (double)connect->timeout_ns / SECONDS(1), reason.text));
}

static void start_connect(struct job *job)
{
	struct connect_job *connect = container_of(job, struct connect_job, job);

	connect->cluster->connecting = connect;
	if (connect->timeout_ns)
		io_timer_start(engine_io(job->engine), &connect->timer, connect->timeout_ns);
}

static void caught_up(void *owner)
{
	struct cluster *cluster = owner;

	if (cluster->connecting)
		end_connect(&cluster->connecting->job, 0);
}

static void rejected(void *owner, int code, const char *reason)
{
	struct cluster *cluster = owner;
	struct error error;

	error_set(&error, code, "the monitors do not admit %s: %s", cluster->entity, reason);
	if (!cluster->connecting) {
		cluster_report(cluster, code, error.text);
		return;
	}
	*cluster->connecting->error = error;
	end_connect(&cluster->connecting->job, code);
}

static void in_trouble(void *cluster, const char *reason)
{
	cluster_report(cluster, 0, reason);
}

static int create_engine(struct cluster *cluster, const struct options *options,
			 struct engine **engine, struct error *error)
{
	addr_t mons[MAX_MONS];
	struct client_config config = { .secure = strcmp(options->ms_mode, "secure") == 0,
					.settings = messenger_settings(options),
					.op_timeout_ns = options->rados_osd_op_timeout,
					.owner = cluster,
					.caught_up = caught_up,
					.rejected = rejected,
					.gave_up = in_trouble,
					.slow = in_trouble };

	if (!options->mon_host[0])
		return error_set(error, -ENOENT,
				 "mon_host is not set; was a configuration file read?");
	if (options->fsid[0] && guid_parse(options->fsid, &config.fsid))
		return error_set(error, -EINVAL, "the fsid '%s' is not a UUID", options->fsid);

	int count = mon_host_read(options, mons, error);
	int err = count < 0 ? count : cluster_find_key(cluster, options, &config.key, error);

	if (err)
		return err;
	config.mons = (addr_list_t){ mons, (uint32_t)count };
	err = engine_create(config, options->ms_local_channel, engine, error);
	explicit_bzero(&config.key, sizeof(config.key));
	return err;
}

static int connect_cluster(struct cluster *cluster, const struct options *options,
			   struct error *error)
{
	struct connect_job connect = { .job = { .start = start_connect, .abort = end_connect },
				       .cluster = cluster,
				       .timeout_ns = options->client_mount_timeout,
				       .timer.fire = time_out,
				       .error = error };
	struct engine *engine = NULL;
	int err = create_engine(cluster, options, &engine, error);

	if (err)
		return err;
	INVARIANT(engine_run(engine, &connect.job) == 0);
	err = connect.result ? connect.result : engine_start_threads(engine, error);
	if (err) {
		engine_stop(engine);
		engine_unref(engine);
	} else {
		cluster->engine = engine;
	}
	return err;
}

int rados_connect(rados_t cluster)
{
	struct cluster *handle = cluster;
	struct error error;

	if (handle->engine)
		return -EISCONN;
	pthread_mutex_lock(&handle->lock);

	struct options options = handle->options;
	bool begun = handle->connect_begun;

	handle->connect_begun = true;
	pthread_mutex_unlock(&handle->lock);
	if (begun)
		return -EINPROGRESS;

	int err = connect_cluster(handle, &options, &error);

	if (!err)
		return 0;
	pthread_mutex_lock(&handle->lock);
	handle->connect_begun = false;
	pthread_mutex_unlock(&handle->lock);
	return cluster_report(handle, err, error.text);
}

void rados_shutdown(rados_t cluster)
{
	struct cluster *handle = cluster;

	if (handle && handle->engine) {
		engine_stop(handle->engine);
		if (!engine_is_inherited(handle->engine))
			subscriptions_free(handle);
		engine_unref(handle->engine);
	}
	free(handle);
}

int enter_map(struct engine *engine, const osdmap_t **map)
{
	int err = engine_enter(engine);

	if (!err)
		*map = mon_client_map(client_monitor(engine_client(engine)));
	return err;
}

int copy_text(bytes_t text, char *to, size_t room)
{
	if (text.length >= room)
		return -ERANGE;
	to[bytes_copy(to, text).length] = '\0';
	return (int)text.length;
}

int rados_cluster_fsid(rados_t cluster, char *text, size_t room)
{
	struct engine *engine = ((struct cluster *)cluster)->engine;
	char fsid[GUID_TEXT_SIZE];
	const osdmap_t *map;
	int err = enter_map(engine, &map);

	if (err)
		return err;
	guid_format(&map->cluster.fsid, fsid);
	engine_leave(engine);
	return copy_text(bytes_of_string(fsid), text, room);
}

uint64_t rados_get_instance_id(rados_t cluster)
{
	struct engine *engine = ((struct cluster *)cluster)->engine;

	if (engine_enter(engine))
		return 0;

	uint64_t instance = mon_client_instance(client_monitor(engine_client(engine)));

	engine_leave(engine);
	return instance;
}

epoch_t tenure_map_epoch(rados_t cluster)
{
	struct engine *engine = ((struct cluster *)cluster)->engine;
	const osdmap_t *map;

	if (enter_map(engine, &map))
		return 0;

	epoch_t epoch = map->epoch;

	engine_leave(engine);
	return epoch;
}

int tenure_map_copy(rados_t cluster, osdmap_t **copy)
{
	struct engine *engine = ((struct cluster *)cluster)->engine;
	const osdmap_t *map;
	int err = enter_map(engine, &map);

	if (err)
		return err;
	*copy = codec_clone(&osdmap_codec, map);
	engine_leave(engine);
	return *copy ? 0 : -ENOMEM;
}
