#include "common/base/options.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/bytes.h"
#include "common/base/ini_file.h"

const struct option_row option_table[] = {
#define X(kind, name, effect, preset, least, most, description) \
	{ OPTION_##kind,                                        \
	  EFFECT_##effect,                                      \
	  #name,                                                \
	  preset,                                               \
	  least,                                                \
	  most,                                                 \
	  offsetof(struct options, name),                       \
	  sizeof(option_##kind##_t) },
	OPTIONS(X)
#undef X
};

enum {
	NAME_SIZE = 64
};

struct unit {
	const char *name;
	uint64_t scale;
};

/* A decimal number, perhaps with a fraction, and one of the units. Fractions round down. */
static int parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
	static const char digits[] = "0123456789";
	size_t whole = strspn(text, digits);
	size_t decimals = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
	const char *name = text + whole + (decimals ? 1 + decimals : 0);

	name += strspn(name, " \t");
	while (units->name && strcasecmp(units->name, name) != 0)
		units++;
	if (!units->name || whole + decimals == 0 || (decimals && units->scale == 1))
		return -EINVAL;

	uint64_t value = 0, fraction = 0;

	for (size_t i = 0; i < whole; i++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, text[i] - '0', &value))
			return -ERANGE;
	for (size_t i = whole + decimals; i > whole; i--)
		fraction = (fraction + (text[i] - '0') * units->scale) / 10;
	if (__builtin_mul_overflow(value, units->scale, &value) ||
	    __builtin_add_overflow(value, fraction, &value))
		return -ERANGE;
	*result = value;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
	/* clang-format off */
#define SPELLINGS(letter, shift) \
	{ letter, 1ULL << (shift) }, { letter "B", 1ULL << (shift) }, \
	{ letter "i", 1ULL << (shift) }, { letter "iB", 1ULL << (shift) }
	static const struct unit units[] = {
		{ "", 1 }, { "B", 1 }, SPELLINGS("K", 10), SPELLINGS("M", 20), SPELLINGS("G", 30),
		SPELLINGS("T", 40), SPELLINGS("P", 50), { 0 }
	};
	/* clang-format on */

	return parse_scaled(text, units, bytes);
}

int parse_time(const char *text, uint64_t *ns)
{
	static const struct unit units[] = { { "", SECONDS(1) },	{ "ns", 1 },
					     { "us", MICROSECONDS(1) }, { "ms", MILLISECONDS(1) },
					     { "s", SECONDS(1) },	{ "m", SECONDS(60) },
					     { "min", SECONDS(60) },	{ "h", SECONDS(3600) },
					     { "d", SECONDS(86400) },	{ 0 } };

	return parse_scaled(text, units, ns);
}

static int parse_number(enum option_kind kind, const char *text, uint64_t *number)
{
	static const struct unit no_units[] = { { "", 1 }, { 0 } };

	if (kind == OPTION_size)
		return parse_size(text, number);
	return kind == OPTION_time ? parse_time(text, number)
				   : parse_scaled(text, no_units, number);
}

static int set_number(const struct option_row *option, const char *text, uint64_t *field,
		      struct error *error)
{
	static const char *const forms[] = { [OPTION_count] = "a whole number",
					     [OPTION_size] = "a size (such as 4096, 64K or 1.5G)",
					     [OPTION_time] = "a time (such as 250ms, 2.5s or 1h)" };
	uint64_t value = 0, least = 0, most = 0;

	INVARIANT(parse_number(option->kind, option->least, &least) == 0);
	INVARIANT(parse_number(option->kind, option->most, &most) == 0);
	if (parse_number(option->kind, text, &value) || value < least || value > most)
		return error_set(error, -EINVAL, "%s must be %s from %s to %s, not '%.80s'",
				 option->name, forms[option->kind], option->least, option->most,
				 text);
	*field = value;
	return 0;
}

/* Finds `word` in a '|'-separated list, whatever its case. */
static const char *find_choice(const char *list, const char *word)
{
	while (*list) {
		size_t length = strcspn(list, "|");

		if (length == strlen(word) && strncasecmp(list, word, length) == 0)
			return list;
		list += length + (list[length] == '|');
	}
	return NULL;
}

static int set_option(struct options *options, const struct option_row *option, const char *value,
		      struct error *error)
{
	void *field = (char *)options + option->offset;
	const char *choice;

	switch (option->kind) {
	case OPTION_text:
		if (strlen(value) >= sizeof(option_text_t))
			return error_set(error, -EINVAL, "%s is longer than %zu bytes",
					 option->name, sizeof(option_text_t) - 1);
		memmove(field, value, strlen(value) + 1);
		return 0;
	case OPTION_choice:
		choice = find_choice(option->least, value);
		if (!choice)
			return error_set(error, -EINVAL, "%s must be one of %s, not '%.80s'",
					 option->name, option->least, value);
		snprintf(field, sizeof(option_choice_t), "%.*s", (int)strlen(value), choice);
		return 0;
	case OPTION_flag:
		choice = find_choice("true|yes|on|1", value);
		if (!choice && !find_choice("false|no|off|0", value))
			return error_set(error, -EINVAL, "%s must be true or false, not '%.80s'",
					 option->name, value);
		*(bool *)field = choice != NULL;
		return 0;
	default:
		return set_number(option, value, field, error);
	}
}

void options_init(struct options *options)
{
	memset(options, 0, sizeof(*options));
	for (size_t i = 0; i < OPTION_TOTAL; i++)
		INVARIANT(set_option(options, &option_table[i], option_table[i].preset, NULL) == 0);
}

/* Lower case, with one underscore for each run of separators. Too long a name is cut. */
static void normalise_name(const char *name, char normal[NAME_SIZE])
{
	size_t length = 0;

	while (*name && length < NAME_SIZE - 1) {
		size_t separators = strspn(name, " \t-_");

		normal[length++] = separators ? '_' : (char)tolower((unsigned char)*name);
		name += MAX(separators, (size_t)1);
	}
	normal[length] = '\0';
}

static const struct option_row *find_option(const char *name)
{
	char normal[NAME_SIZE];

	normalise_name(name, normal);
	for (size_t i = 0; i < OPTION_TOTAL; i++)
		if (strcmp(option_table[i].name, normal) == 0)
			return &option_table[i];
	return NULL;
}

static size_t edit_distance(const char *from, const char to[NAME_SIZE])
{
	size_t row[NAME_SIZE], length = strlen(to);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *from; from++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (*from != to[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

/* The name of ours that is fewer than `limit` edits away, and nearest; or NULL. */
static const char *nearest_name(const char normal[NAME_SIZE], size_t limit)
{
	const char *nearest = NULL;

	for (size_t i = 0; i < OPTION_TOTAL; i++) {
		size_t distance = edit_distance(option_table[i].name, normal);

		if (distance < limit) {
			limit = distance;
			nearest = option_table[i].name;
		}
	}
	return nearest;
}

static int unknown_option(const char *name, struct error *error)
{
	char normal[NAME_SIZE] = "";

	normalise_name(name, normal);

	const char *nearest = nearest_name(normal, 2 + strlen(normal) / 5);

	if (!nearest)
		return error_set(error, -ENOENT, "unknown option '%.80s'", name);
	return error_set(error, -ENOENT, "unknown option '%.80s'; did you mean %s?", name, nearest);
}

const struct option_row *option_find(const char *name, struct error *error)
{
	const struct option_row *option = find_option(name);

	if (!option)
		unknown_option(name, error);
	return option;
}

static bool has_first_word(const char *words, const char *normal)
{
	char word[NAME_SIZE];

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(normal, "_"), normal);
	return find_choice(words, word) != NULL;
}

bool option_is_foreign(const char *name)
{
	static const char families[] =
		"admin|auth|bluestore|cephx|client|clog|cluster|crash|crush|debug|err|fuse|log|mds|"
		"mgr|"
		"mon|ms|objecter|osd|perf|public|rados|rbd|rgw|run|throttler";
	char normal[NAME_SIZE] = "";

	normalise_name(name, normal);
	return strchr(normal, '_') && has_first_word(families, normal) && !nearest_name(normal, 3);
}

bool option_is_flag(const char *name)
{
	const struct option_row *option = find_option(name);

	return option && option->kind == OPTION_flag;
}

int options_set_from(struct options *options, enum option_source source, const char *name,
		     const char *value, struct error *error)
{
	const struct option_row *option = option_find(name, error);

	if (!option)
		return -ENOENT;
	if (source < options->sources[option - option_table])
		return 0;

	int err = set_option(options, option, value, error);

	if (!err)
		options->sources[option - option_table] = source;
	return err;
}

int options_set(struct options *options, const char *name, const char *value, struct error *error)
{
	return options_set_from(options, SOURCE_PROGRAM, name, value, error);
}

static void format_seconds(uint64_t ns, char *text, size_t size)
{
	int length =
		snprintf(text, size, "%" PRIu64 ".%09" PRIu64, ns / SECONDS(1), ns % SECONDS(1));

	while (text[length - 1] == '0')
		length--;
	text[length - (text[length - 1] == '.')] = '\0';
}

int options_get(const struct options *options, const char *name, char *value, size_t size)
{
	const struct option_row *option = find_option(name);
	char number[32];

	if (!option)
		return -ENOENT;

	const void *field = (const char *)options + option->offset;
	const char *text = number;

	if (option->kind == OPTION_text || option->kind == OPTION_choice)
		text = field;
	else if (option->kind == OPTION_flag)
		text = *(const bool *)field ? "true" : "false";
	else if (option->kind == OPTION_time)
		format_seconds(*(const uint64_t *)field, number, sizeof(number));
	else
		snprintf(number, sizeof(number), "%" PRIu64, *(const uint64_t *)field);
	if (strlen(text) >= size)
		return -ENAMETOOLONG;
	memcpy(value, text, strlen(text) + 1);
	return 0;
}

struct reading {
	const char *entity, *cluster;
	bool for_client;
	char type[16], host[HOST_NAME_MAX + 1], pid[16];
	char dir[PATH_MAX]; /* empty if the file is in no folder, as a pipe is */
	struct options options, unused;
	int rank[OPTION_TOTAL]; /* of the section that set each option */
};

/* Higher for a section that is closer to the entity; 0 if it is for others; or -EINVAL. */
static int section_rank(const char *section, const char *entity)
{
	char type[16];
	int length = (int)strcspn(section, ".");

	if (strcasecmp(section, "global") == 0)
		return 1;
	snprintf(type, sizeof(type), "%.*s", length, section);
	if (!find_choice("mon|osd|client", type))
		return -EINVAL;
	if (strncasecmp(entity, type, length) != 0 || (entity[length] && entity[length] != '.'))
		return 0;
	if (!section[length])
		return 2;
	return strcmp(section + length, entity + length) == 0 ? 3 : 0;
}

/* What the variable at `*text`, just after its '$', stands for. Moves past it. */
static const char *take_variable(const struct reading *reading, const char **text)
{
	const char *dot = strchr(reading->entity, '.');
	const struct {
		const char *name, *value;
	} variables[] = { { "name", reading->entity },	   { "dir", reading->dir },
			  { "cluster", reading->cluster }, { "type", reading->type },
			  { "id", dot ? dot + 1 : "" },	   { "host", reading->host },
			  { "pid", reading->pid } };
	bool braced = **text == '{';
	const char *name = *text + braced;
	size_t length = 0;

	if (**text == '$') {
		++*text;
		return "$";
	}
	while (isalpha((unsigned char)name[length]))
		length++;
	if (braced && name[length] != '}')
		return NULL;
	*text = name + length + braced;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (bytes_equal(bytes_of(name, length), bytes_of_string(variables[i].name)))
			return *variables[i].value ? variables[i].value : NULL;
	return NULL;
}

/* One pass, so that what a variable stands for is never itself expanded. */
static int expand(const struct reading *reading, const char *text, struct builder *out,
		  struct error *error)
{
	for (const char *dollar; (dollar = strchr(text, '$'));) {
		builder_append(out, text, dollar - text);
		text = dollar + 1;

		const char *value = take_variable(reading, &text);

		if (!value)
			return error_set(error, -EINVAL,
					 "cannot expand '%.40s': there are $name, $type, $id, "
					 "$cluster, $host, $pid, "
					 "$dir for a file in a folder, and $$ for a dollar sign",
					 dollar);
		builder_append(out, value, strlen(value));
	}
	builder_append(out, text, strlen(text) + 1);
	return out->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

/* Ceph gives some of the daemons' options other values than we take. */
static bool is_for_clients(const struct option_row *option)
{
	return option &&
	       (has_first_word("client|rados|ms", option->name) ||
		find_choice("fsid|mon_host|mon_host_file|keyring|key|keyfile|log_to_stderr",
			    option->name));
}

/* In a file of our own, other entities' sections are checked too, so that a mistake shows at once.
 */
static int apply_setting(void *context, const char *section, const char *name, const char *value,
			 struct error *error)
{
	struct reading *reading = context;
	const struct option_row *option = find_option(name);
	int rank = section_rank(section, reading->entity);

	if (reading->for_client && (rank <= 0 || !is_for_clients(option)))
		return 0;
	if (rank < 0)
		return error_set(error, rank,
				 "unknown section [%.80s]: there are [global], [mon], [osd], "
				 "[client] and [TYPE.ID]",
				 section);
	if (!option) {
		unknown_option(name, error);
		return -EINVAL; /* -ENOENT would say that the file is missing */
	}

	bool applies = rank && rank >= reading->rank[option - option_table] &&
		       reading->options.sources[option - option_table] == SOURCE_FILE;
	struct builder expanded = { 0 };
	int err = expand(reading, value, &expanded, error);

	if (applies) {
		reading->rank[option - option_table] = rank;
		reading->options.given[option - option_table] = true;
	}
	if (!err)
		err = set_option(applies ? &reading->options : &reading->unused, option,
				 (const char *)expanded.data, error);
	builder_free(&expanded);
	return err;
}

static int read_file(struct options *options, const char *path, const char *entity,
		     const char *cluster, bool for_client, struct error *error)
{
	struct reading *reading = calloc(1, sizeof(*reading));

	if (!reading)
		return error_set(error, -ENOMEM, "out of memory");
	reading->entity = entity;
	reading->cluster = cluster;
	reading->for_client = for_client;
	snprintf(reading->type, sizeof(reading->type), "%.*s", (int)strcspn(entity, "."), entity);
	snprintf(reading->pid, sizeof(reading->pid), "%d", getpid());
	gethostname(reading->host, sizeof(reading->host) - 1);
	reading->host[strcspn(reading->host, ".")] = '\0';
	reading->options = *options;

	char *slash = realpath(path, reading->dir) ? strrchr(reading->dir, '/') : NULL;

	if (slash)
		slash[slash == reading->dir] = '\0';
	else
		reading->dir[0] = '\0';

	int err = ini_file_read(path, apply_setting, reading, error);

	if (!err)
		*options = reading->options;
	free(reading);
	return err;
}

int options_read_file(struct options *options, const char *path, const char *entity,
		      struct error *error)
{
	return read_file(options, path, entity, DEFAULT_CLUSTER_NAME, false, error);
}

int options_read_client_file(struct options *options, const char *path, const char *entity,
			     const char *cluster, struct error *error)
{
	return read_file(options, path, entity, cluster, true, error);
}
