/* Options that are set for a whole cluster. The map carries them to every daemon. Pure. */
#pragma once

#include "common/base/codec.h"
#include "common/base/options.h"

enum {
	MAX_CLUSTER_SETTINGS = 256
};

/* `who` is the name of a section: global, mon, osd, or one daemon. */
#define CLUSTER_SETTING_FIELDS(F, T) \
	F(T, bytes, who)             \
	F(T, bytes, name)            \
	F(T, bytes, value)
CODEC_STRUCT(cluster_setting, CLUSTER_SETTING_FIELDS);

bool settings_may_name(const char *who);
/* The closest setting of an option for this daemon or section, or NULL. */
const cluster_setting_t *settings_find(cluster_setting_list_t settings, const char *entity,
				       const char *name);

/*
 * Makes each option that has this effect what the cluster sets, or else what `own` has. The
 * cluster overrides the file, and --set overrides the cluster.
 */
void settings_apply(struct options *options, const struct options *own,
		    cluster_setting_list_t settings, const char *entity, enum option_effect effect);
