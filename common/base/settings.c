#include "common/base/settings.h"

#include <stdio.h>

#include "common/base/ids.h"

bool settings_may_name(const char *who)
{
	const char *id = who + MIN(strlen(who), strlen("osd."));
	size_t digits = strspn(id, "0123456789");

	if (strncmp(who, "mon.", 4) == 0)
		return id[0] >= 'a' && id[0] < 'a' + MAX_MONS && !id[1];
	if (strncmp(who, "osd.", 4) == 0)
		return digits && !id[digits] && (id[0] != '0' || digits == 1) &&
		       strtoul(id, NULL, 10) < MAX_OSDS;
	return strcmp(who, "global") == 0 || strcmp(who, "mon") == 0 || strcmp(who, "osd") == 0;
}

const cluster_setting_t *settings_find(cluster_setting_list_t settings, const char *entity,
				       const char *name)
{
	const bytes_t sections[] = { bytes_of_string(entity),
				     bytes_of(entity, strcspn(entity, ".")),
				     bytes_of_string("global") };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		FOR_EACH(setting, settings)
			if (bytes_equal(setting->who, sections[i]) &&
			    bytes_equal(setting->name, bytes_of_string(name)))
				return setting;
	return NULL;
}

void settings_apply(struct options *options, const struct options *own,
		    cluster_setting_list_t settings, const char *entity, enum option_effect effect)
{
	for (int i = 0; i < OPTION_TOTAL; i++) {
		const struct option_row *option = &option_table[i];

		if (option->effect != effect || own->sources[i] == SOURCE_PROGRAM)
			continue;
		const cluster_setting_t *setting = settings_find(settings, entity, option->name);
		option_text_t value;

		if (setting)
			snprintf(value, sizeof(value), "%.*s", BYTES_ARG(setting->value));
		/* A newer monitor may have taken a value that this version does not. */
		if (!setting || options_set(options, option->name, value, NULL))
			memcpy((char *)options + option->offset, (const char *)own + option->offset,
			       option->size);
	}
}
