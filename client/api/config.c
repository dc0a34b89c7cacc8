/* A handle before it connects: its name and its options. */
#include <stdio.h>

#include "client/api/handles.h"
#include "common/base/file.h"
#include "common/base/log.h"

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

int tenure_create(rados_t *cluster, const char *id)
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
	memcpy(handle->name, DEFAULT_CLUSTER_NAME, sizeof(DEFAULT_CLUSTER_NAME));
	pthread_mutex_init(&handle->lock, NULL);
	options_init(&handle->options);
	*cluster = handle;
	return 0;
}

int rados_create(rados_t *cluster, const char *id)
{
	const char *keyring = secure_getenv("CEPH_KEYRING");
	int err = tenure_create(cluster, id);

	if (err)
		return err;
	if (keyring && *keyring)
		err = options_set_from(&((struct cluster *)*cluster)->options, SOURCE_ENVIRONMENT,
				       "keyring", keyring, NULL);
	if (err || (err = rados_conf_parse_env(*cluster, NULL))) {
		rados_shutdown(*cluster);
		*cluster = NULL;
	}
	return err;
}

int rados_create2(rados_t *cluster, const char *cluster_name, const char *name,
		  uint64_t flags UNUSED)
{
	if (name && strncmp(name, CLIENT_PREFIX, strlen(CLIENT_PREFIX)) != 0)
		return -EINVAL;
	if (cluster_name && strlen(cluster_name) >= ENTITY_NAME_SIZE)
		return -ENAMETOOLONG;

	int err = rados_create(cluster, name ? name + strlen(CLIENT_PREFIX) : NULL);

	if (!err && cluster_name && *cluster_name)
		snprintf(((struct cluster *)*cluster)->name, ENTITY_NAME_SIZE, "%s", cluster_name);
	return err;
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

rados_config_t rados_cct(rados_t cluster)
{
	return cluster;
}

rados_config_t rados_ioctx_cct(rados_ioctx_t io)
{
	return rados_ioctx_get_cluster(io);
}

int rados_create_with_context(rados_t *cluster, rados_config_t config)
{
	struct cluster *model = config;
	int err = model ? lock_options(model) : -EINVAL;

	if (err)
		return err;
	err = tenure_create(cluster, model->entity + strlen(CLIENT_PREFIX));
	if (!err) {
		struct cluster *handle = *cluster;

		memcpy(handle->name, model->name, sizeof(handle->name));
		handle->options = model->options;
	}
	pthread_mutex_unlock(&model->lock);
	return err;
}

/* Files */

/* Ceph takes a list of paths wherever it takes one. If none exists, the answer is all the text. */
static const char *first_existing(const char *list, char path[PATH_MAX])
{
	if (access(list, F_OK) == 0)
		return list;
	for (const char *at = list; *(at += strspn(at, ",; "));) {
		size_t length = strcspn(at, ",;");

		snprintf(path, PATH_MAX, "%.*s", (int)length, at);
		if (access(path, F_OK) == 0)
			return path;
		at += length;
	}
	return list;
}

static const char *default_conf(const struct cluster *cluster, char list[PATH_MAX])
{
	const char *named = secure_getenv("TENURE_CONF"), *home = secure_getenv("HOME");

	if (!named || !*named)
		named = secure_getenv("CEPH_CONF");
	if (named && *named)
		return named;

	int length = snprintf(list, PATH_MAX, "/etc/tenure/tenure.conf, /etc/ceph/%s.conf",
			      cluster->name);

	/* A set-user-ID program has no HOME here, and so trusts no file of its caller's. */
	if (home)
		snprintf(list + length, PATH_MAX - length, ", %s/.ceph/%s.conf, %s.conf", home,
			 cluster->name, cluster->name);
	return list;
}

int rados_conf_read_file(rados_t cluster, const char *path)
{
	struct cluster *handle = cluster;
	char list[PATH_MAX], found[PATH_MAX];
	struct error error;
	int err = lock_options(handle);

	if (err)
		return err;
	path = first_existing(path && *path ? path : default_conf(handle, list), found);
	err = options_read_client_file(&handle->options, path, handle->entity, handle->name,
				       &error);
	return publish_options(handle, err, &error);
}

int tenure_conf_read_file(rados_t cluster, const char *path)
{
	struct cluster *handle = cluster;
	struct error error;
	int err = lock_options(handle);

	return err ? err
		   : publish_options(
			     handle,
			     options_read_file(&handle->options, path, handle->entity, &error),
			     &error);
}

static int read_keyfile(const char *path, const char *entity, struct named_key *key,
			struct error *error)
{
	struct builder text = { 0 };
	int err = file_read(path, sizeof(option_text_t), &text, error);

	if (!err) {
		text.data[strcspn((char *)text.data, " \t\r\n")] = '\0';
		err = key_parse(entity, (char *)text.data, key, error);
		explicit_bzero(text.data, text.length);
	}
	builder_free(&text);
	return err;
}

int cluster_find_key(const struct cluster *cluster, const struct options *options,
		     struct named_key *key, struct error *error)
{
	char usual[PATH_MAX], found[PATH_MAX];

	if (options->key[0])
		return key_parse(cluster->entity, options->key, key, error);
	if (options->keyfile[0])
		return read_keyfile(options->keyfile, cluster->entity, key, error);
	snprintf(usual, sizeof(usual),
		 "/etc/ceph/%s.%s.keyring, /etc/ceph/%s.keyring, /etc/ceph/keyring", cluster->name,
		 cluster->entity, cluster->name);

	const char *path = first_existing(options->keyring[0] ? options->keyring : usual, found);

	if (path == usual)
		return error_set(error, -ENOENT, "keyring is not set, and there is none of %s",
				 usual);
	return keyring_find(path, cluster->entity, key, error);
}

/* Single options */

int rados_conf_set(rados_t cluster, const char *option, const char *value)
{
	struct cluster *handle = cluster;
	struct error error;
	int err = option && value ? lock_options(handle) : -EINVAL;

	if (err)
		return err;
	if (!option_is_foreign(option))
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

/* Command lines */

/* The option that a word names, as --NAME, --NAME=VALUE or one of Ceph's short forms; or "". */
static void name_of_word(const char *word, char *name, size_t room)
{
	const char *meant = strcmp(word, "-m") == 0   ? "mon_host"
			    : strcmp(word, "-k") == 0 ? "keyring"
			    : strcmp(word, "-K") == 0 ? "keyfile"
						      : "";

	if (strncmp(word, "--", 2) == 0)
		snprintf(name, room, "%.*s", (int)strcspn(word + 2, "="), word + 2);
	else
		snprintf(name, room, "%s", meant);
}

/* Returns how many words it took, which is none unless the first names an option. */
static int take_option(struct options *options, enum option_source source, const char **words,
		       int count, struct error *error)
{
	const char *joined = strchr(words[0], '='), *next = count > 1 ? words[1] : NULL;
	char name[64], value[1];

	name_of_word(words[0], name, sizeof(name));
	/* Whether a foreign option takes a value is unknown, so a word that is no option is one. */
	if (option_is_foreign(name))
		return joined || !next || *next == '-' ? 1 : 2;
	if (options_get(options, name, value, sizeof(value)) == -ENOENT)
		return 0;

	bool alone = !joined && option_is_flag(name);

	if (!joined && !alone && !next)
		return error_set(error, -EINVAL, "--%s needs a value", name);

	int err = options_set_from(options, source, name,
				   joined  ? joined + 1
				   : alone ? "true"
					   : next,
				   error);

	return err ? err : joined || alone ? 1 : 2;
}

static int parse_words(rados_t cluster, enum option_source source, int argc, const char **argv,
		       const char **rest)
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
		taken = past_options ? 0
				     : take_option(&options, source, argv + i, argc - i, &error);
		if (!taken && rest)
			rest[kept++] = argv[i];
	}
	while (rest && kept < argc)
		rest[kept++] = NULL;
	if (taken >= 0)
		handle->options = options;
	return publish_options(handle, MIN(taken, 0), &error);
}

int rados_conf_parse_argv_remainder(rados_t cluster, int argc, const char **argv, const char **rest)
{
	return parse_words(cluster, SOURCE_PROGRAM, argc, argv, rest);
}

int rados_conf_parse_env(rados_t cluster, const char *variable)
{
	const char *text = secure_getenv(variable ? variable : "CEPH_ARGS");
	char *copy = strdup(text ? text : ""), *rest = copy;
	const char **words = copy ? calloc(strlen(copy) / 2 + 2, sizeof(*words)) : NULL;
	int count = 0;

	while (words && (words[count] = strtok_r(count ? NULL : copy, " \t\n", &rest)))
		count++;

	int err = words ? parse_words(cluster, SOURCE_ENVIRONMENT, count, words, NULL) : -ENOMEM;

	free(words);
	free(copy);
	return err;
}

int rados_conf_parse_argv(rados_t cluster, int argc, const char **argv)
{
	return rados_conf_parse_argv_remainder(cluster, argc, argv, NULL);
}
