/* A handle before it connects: its name and its options. */
#include <stdio.h>

#include "client/api/handles.h"
#include "common/base/log.h"

#define DEFAULT_CONF "/etc/tenure/tenure.conf"
#define CLIENT_PREFIX "client."

void rados_version(int *major, int *minor, int *extra)
{
	if (major)
		*major = LIBRADOS_VER_MAJOR;
	if (minor)
		*minor = LIBRADOS_VER_MINOR;
	if (extra)
		*extra = LIBRADOS_VER_EXTRA;
}

int rados_create(rados_t *cluster, const char *id)
{
	if (!id)
		id = "admin";
	if (!cluster || !*id)
		return -EINVAL;
	if (strlen(id) + sizeof(CLIENT_PREFIX) > ENTITY_NAME_SIZE)
		return -ENAMETOOLONG;

	struct cluster *handle = calloc(1, sizeof(*handle));

	if (!handle)
		return -ENOMEM;
	snprintf(handle->entity, sizeof(handle->entity), CLIENT_PREFIX "%s", id);
	pthread_mutex_init(&handle->lock, NULL);
	options_init(&handle->options);
	*cluster = handle;
	return 0;
}

int rados_create2(rados_t *cluster, const char *cluster_name UNUSED, const char *name,
		  uint64_t flags UNUSED)
{
	if (name && strncmp(name, CLIENT_PREFIX, strlen(CLIENT_PREFIX)) != 0)
		return -EINVAL;
	return rados_create(cluster, name ? name + strlen(CLIENT_PREFIX) : NULL);
}

int cluster_report(struct cluster *cluster, int code, const char *reason)
{
	pthread_mutex_lock(&cluster->lock);
	error_set(&cluster->last_error, code, "%s", reason);

	bool aloud = cluster->options.log_to_stderr;

	pthread_mutex_unlock(&cluster->lock);
	if (aloud)
		log_error("%s", reason);
	return code;
}

void tenure_last_error(rados_t cluster, struct error *error)
{
	struct cluster *handle = cluster;

	pthread_mutex_lock(&handle->lock);
	*error = handle->last_error;
	pthread_mutex_unlock(&handle->lock);
}

static int lock_options(struct cluster *cluster)
{
	struct engine *engine = cluster->engine;

	if (engine && engine_is_inherited(engine))
		return -ENOTCONN;
	pthread_mutex_lock(&cluster->lock);
	return 0;
}

/* Ends a change. The timeouts apply to a handle that is connected; the rest count at a connect. */
static int publish_options(struct cluster *cluster, int err, const struct error *error)
{
	struct engine *engine = cluster->engine;

	pthread_mutex_unlock(&cluster->lock);
	if (err)
		return cluster_report(cluster, err, error->text);
	if (engine_enter(engine) == 0) {
		pthread_mutex_lock(&cluster->lock);
		client_set_op_timeout(engine_client(engine), cluster->options.rados_osd_op_timeout);
		pthread_mutex_unlock(&cluster->lock);
		engine_leave(engine);
	}
	return 0;
}

int rados_conf_read_file(rados_t cluster, const char *path)
{
	struct cluster *handle = cluster;
	const char *from_environment = secure_getenv("TENURE_CONF");
	struct error error;
	int err = lock_options(handle);

	if (err)
		return err;
	if (!path)
		path = from_environment && *from_environment ? from_environment : DEFAULT_CONF;
	err = options_read_file(&handle->options, path, handle->entity, &error);
	return publish_options(handle, err, &error);
}

int rados_conf_set(rados_t cluster, const char *option, const char *value)
{
	struct cluster *handle = cluster;
	struct error error;
	int err = option && value ? lock_options(handle) : -EINVAL;

	if (err)
		return err;
	err = options_set(&handle->options, option, value, &error);
	return publish_options(handle, err, &error);
}

int rados_conf_get(rados_t cluster, const char *option, char *value, size_t room)
{
	struct cluster *handle = cluster;
	int err = option && value ? lock_options(handle) : -EINVAL;

	if (err)
		return err;
	err = options_get(&handle->options, option, value, room);
	pthread_mutex_unlock(&handle->lock);
	return err;
}

/* Returns how many words it took, which is none unless the first names an option. */
static int take_option(struct options *options, const char **words, int count, struct error *error)
{
	size_t length = strcspn(words[0], "=");
	char name[64], value[1];

	if (strncmp(words[0], "--", 2) != 0 || length >= sizeof(name))
		return 0;
	snprintf(name, sizeof(name), "%.*s", (int)length - 2, words[0] + 2);
	if (options_get(options, name, value, sizeof(value)) == -ENOENT)
		return 0;

	bool joined = words[0][length] == '=';

	if (!joined && (count < 2 || !words[1]))
		return error_set(error, -EINVAL, "--%s needs a value", name);

	int err = options_set(options, name, joined ? words[0] + length + 1 : words[1], error);

	return err ? err : 2 - joined;
}

int rados_conf_parse_argv_remainder(rados_t cluster, int argc, const char **argv, const char **rest)
{
	struct cluster *handle = cluster;
	struct error error;
	bool past_options = false;
	int kept = 0, taken = lock_options(handle);

	if (taken)
		return taken;

	struct options options = handle->options;

	for (int i = 0; i < argc && argv[i] && taken >= 0; i += MAX(taken, 1)) {
		past_options |= strcmp(argv[i], "--") == 0;
		taken = past_options ? 0 : take_option(&options, argv + i, argc - i, &error);
		if (!taken && rest)
			rest[kept++] = argv[i];
	}
	while (rest && kept < argc)
		rest[kept++] = NULL;
	if (taken >= 0)
		handle->options = options;
	return publish_options(handle, MIN(taken, 0), &error);
}

int rados_conf_parse_argv(rados_t cluster, int argc, const char **argv)
{
	return rados_conf_parse_argv_remainder(cluster, argc, argv, NULL);
}
