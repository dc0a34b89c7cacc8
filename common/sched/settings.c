/* The settings of queues and of the scheduler, from text and back, by one table each. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "common/sched/config.h"

enum setting_kind {
	SETTING_FLAG,
	SETTING_POLICY,
	SETTING_BOUND,
	SETTING_NUMBER,
	SETTING_FACTOR,
	SETTING_FRACTION,
	SETTING_PERCENT,
	SETTING_LIMIT,
	SETTING_COUNT,
	SETTING_SECONDS,
};

/* A limit of zero would stop recovery, so none may be. */
static const struct {
	double least, most, scale;
	const char *wanted;
} kinds[] = {
	[SETTING_FLAG] = { .wanted = "true or false" },
	[SETTING_POLICY] = { .wanted = "drf, drf-sum, fair, fifo or capacity" },
	[SETTING_BOUND] = { .wanted = "a percentage above 0, or amounts such as 'disk_ops=500, "
				      "disk_bytes=20M, network_bytes=20M, memory=8M' or '8 mb'; "
				      "there are no vcores to share" },
	[SETTING_NUMBER] = { 0, 1e6, SCHED_ONE, "a number from 0 to 1000000" },
	[SETTING_FACTOR] = { 1e-6, 1e6, SCHED_ONE, "a number above 0, up to 1000000" },
	[SETTING_FRACTION] = { 0, 1, SCHED_ONE, "a number from 0 to 1" },
	[SETTING_PERCENT] = { 0, 100, SCHED_ONE / 100.0, "a percentage from 0 to 100" },
	[SETTING_LIMIT] = { 1, INT32_MAX, 1, "a whole number from 1 to 2147483647" },
	[SETTING_COUNT] = { 0, INT32_MAX, 1, "a whole number from 0 to 2147483647" },
	[SETTING_SECONDS] = { 0, 1e9, 1e9, "a number of seconds, up to 1000000000" },
};

struct setting {
	const char *name;
	enum setting_kind kind;
	size_t offset;
};

/* clang-format off */
#define OF_QUEUE(name, kind) { #name, SETTING_##kind, offsetof(queue_config_t, name) }
static const struct setting queue_settings[] = {
	OF_QUEUE(parent, FLAG),
	OF_QUEUE(policy, POLICY),
	OF_QUEUE(weight, NUMBER),
	OF_QUEUE(minimum, BOUND),
	OF_QUEUE(maximum, BOUND),
	OF_QUEUE(capacity, PERCENT),
	OF_QUEUE(maximum_capacity, PERCENT),
	OF_QUEUE(minimum_user_limit, PERCENT),
	OF_QUEUE(user_limit_factor, FACTOR),
	OF_QUEUE(max_running_apps, LIMIT),
	OF_QUEUE(master_share, FRACTION),
	OF_QUEUE(min_share_timeout, SECONDS),
	OF_QUEUE(fair_share_timeout, SECONDS),
	OF_QUEUE(fair_share_threshold, FRACTION),
	OF_QUEUE(preemptable, FLAG),
	{ 0 },
};

#define OF_SCHED(name, kind) { #name, SETTING_##kind, offsetof(sched_config_t, name) }
static const struct setting sched_settings[] = {
	OF_SCHED(user_max_running_apps, LIMIT),
	OF_SCHED(host_delay, FRACTION),
	OF_SCHED(rack_delay, FRACTION),
	OF_SCHED(host_delay_offers, COUNT),
	OF_SCHED(rack_delay_offers, COUNT),
	OF_SCHED(capacity_preemption, FLAG),
	OF_SCHED(preemption_warning, SECONDS),
	{ 0 },
};
/* clang-format on */

static bool take_word(const char **text, const char *word)
{
	const char *at = *text + strspn(*text, " \t\r\n");

	if (strncasecmp(at, word, strlen(word)) != 0)
		return false;
	*text = at + strlen(word);
	return true;
}

static bool at_end(const char *text)
{
	return take_word(&text, "") && !*text;
}

static bool take_number(const char **text, double *number)
{
	char *end;

	take_word(text, "");
	*number = strtod(*text, &end);
	if (end == *text || strspn(*text, "0123456789.eE+-") < (size_t)(end - *text))
		return false;
	*text = end;
	return *number >= 0 && *number <= (double)MAX_RESOURCE * 1024;
}

static double take_multiple(const char **text)
{
	static const char *const units[] = { "K", "M", "G", "T" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (take_word(text, units[i]))
			return (double)(KIB(1) << 10 * i);
	return 1;
}

/* Takes one of "NAME=AMOUNT", YARN's "N mb" and "memory-mb=N", or its mention of no vcores. */
static bool take_amount(const char **text, resources_t *amount, bool *has_zero)
{
	enum resource resource = 0;
	double number, unit = MIB(1);

	if (take_word(text, "vcores"))
		return take_word(text, "=") && take_number(text, &number) && number == 0;
	if (take_word(text, "memory-mb")) {
		resource = RESOURCE_MEMORY;
		if (!take_word(text, "=") || !take_number(text, &number))
			return false;
	} else if (take_number(text, &number)) {
		resource = RESOURCE_MEMORY;
		if (!take_word(text, "mb"))
			return take_word(text, "vcores") && number == 0;
	} else {
		while (resource < RESOURCES && !take_word(text, resource_name(resource)))
			resource++;
		if (resource == RESOURCES || !take_word(text, "=") || !take_number(text, &number))
			return false;
		unit = take_multiple(text);
	}
	if (amount->of[resource] || number * unit > (double)MAX_RESOURCE * 1024)
		return false;
	amount->of[resource] = (uint64_t)ceil(number * unit);
	*has_zero |= !amount->of[resource];
	return true;
}

static bool parse_bound(const char *text, sched_bound_t *bound, bool *has_zero)
{
	const char *rest = text;
	double number;

	if (take_number(&rest, &number) && take_word(&rest, "%")) {
		bound->fraction = (uint64_t)ceil(MIN(number, 100) * SCHED_ONE / 100);
		return number > 0 && number <= 100 && at_end(rest);
	}
	do {
		if (!take_amount(&text, &bound->amount, has_zero))
			return false;
	} while (take_word(&text, ","));
	return at_end(text);
}

static bool parse_value(enum setting_kind kind, const char *text, uint64_t *value)
{
	double number;

	if (kind == SETTING_FLAG) {
		*value = !strcasecmp(text, "true");
		return *value || !strcasecmp(text, "false");
	}
	if (kind == SETTING_POLICY) {
		for (*value = 0; *value < POLICIES; ++*value)
			if (!strcasecmp(text, sched_policy_names[*value]))
				return true;
		return false;
	}
	if (!take_number(&text, &number) || number < kinds[kind].least || number > kinds[kind].most)
		return false;
	if (kind == SETTING_PERCENT)
		take_word(&text, "%");
	*value = (uint64_t)round(number * kinds[kind].scale);
	return at_end(text) && (kinds[kind].scale > 1 || number == floor(number));
}

static int refuse_name(const struct setting *table, const char *name, struct error *error)
{
	char names[400];
	size_t used = 0;

	for (const struct setting *setting = table; setting->name; setting++)
		used += snprintf(names + used, sizeof(names) - used, " %s", setting->name);
	return error_set(error, -EINVAL, "there is no setting '%.60s'; there are:%s", name, names);
}

static int set(const struct setting *table, void *owner, const char *name, const char *text,
	       struct error *error)
{
	const struct setting *setting = table;
	bool unsets = !strcmp(text, "none"), has_zero = false;
	sched_bound_t bound = { 0 };
	uint64_t value = UNSET;

	while (setting->name && strcmp(setting->name, name) != 0)
		setting++;
	if (!setting->name)
		return refuse_name(table, name, error);

	bool is_bound = setting->kind == SETTING_BOUND;

	if (!unsets && !(is_bound ? parse_bound(text, &bound, &has_zero)
				  : parse_value(setting->kind, text, &value)))
		return error_set(error, -EINVAL, "%s cannot be '%.100s': it takes %s", name, text,
				 kinds[setting->kind].wanted);
	if (!unsets && !strcmp(name, "maximum") && !bound.fraction &&
	    (has_zero || resources_equal(&bound.amount, &(resources_t){ 0 })))
		return error_set(error, -EINVAL, "a maximum of nothing would stop recovery");
	if (is_bound)
		memcpy((char *)owner + setting->offset, &bound, sizeof(bound));
	else
		memcpy((char *)owner + setting->offset, &value, sizeof(value));
	return 0;
}

int queue_config_set(queue_config_t *queue, const char *name, const char *value,
		     struct error *error)
{
	return set(queue_settings, queue, name, value, error);
}

int sched_config_set(sched_config_t *config, const char *name, const char *value,
		     struct error *error)
{
	if (!strncmp(name, "default_", strlen("default_")))
		return queue_config_set(&config->defaults, name + strlen("default_"), value, error);
	return set(sched_settings, config, name, value, error);
}

static json_t *describe_bound(const sched_bound_t *bound)
{
	char text[160];
	size_t used = 0;

	if (bound->fraction)
		return json_sprintf("%g%%", 100 * setting_fraction(bound->fraction, 0));
	FOR_EACH_RESOURCE(r)
		if (bound->amount.of[r])
			used += snprintf(text + used, sizeof(text) - used, "%s%s=%" PRIu64,
					 used ? "," : "", resource_name(r), bound->amount.of[r]);
	return used ? json_string(text) : NULL;
}

static json_t *describe_value(enum setting_kind kind, const void *field)
{
	uint64_t value = *(const uint64_t *)field;

	if (kind == SETTING_BOUND)
		return describe_bound(field);
	if (value == UNSET)
		return NULL;
	if (kind == SETTING_FLAG)
		return json_boolean(value);
	if (kind == SETTING_POLICY)
		return json_string(sched_policy_names[value]);
	return kinds[kind].scale > 1 ? json_real((double)value / kinds[kind].scale)
				     : json_integer((json_int_t)value);
}

static json_t *describe(const struct setting *table, const void *owner)
{
	json_t *all = must(json_object());

	for (const struct setting *setting = table; setting->name; setting++) {
		json_t *value =
			describe_value(setting->kind, (const char *)owner + setting->offset);

		if (value)
			json_object_set_new(all, setting->name, value);
	}
	return all;
}

json_t *sched_config_to_json(const sched_config_t *config)
{
	json_t *queues = json_array(), *rules = json_array();

	FOR_EACH(queue, config->queues)
		json_array_append_new(queues,
				      json_pack("{so so}", "queue",
						codec_to_json(&bytes_codec, &queue->path),
						"settings", describe(queue_settings, queue)));
	FOR_EACH(rule, config->rules) {
		json_t *entry = must(codec_to_json(&placement_rule_codec, rule));

		json_object_set_new(entry, "kind", json_string(rule_names[rule->kind]));
		json_array_append_new(rules, entry);
	}
	return must(json_pack("{so so so so so}", "settings", describe(sched_settings, config),
			      "defaults", describe(queue_settings, &config->defaults), "queues",
			      queues, "rules", rules, "users",
			      codec_to_json(&user_limit_list_codec, &config->users)));
}
