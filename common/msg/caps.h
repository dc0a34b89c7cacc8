/* Capabilities: what a key may do, as users write it and as daemons check it. Pure. */
#pragma once

#include "common/base/codec.h"
#include "common/base/error.h"

enum {
	CAP_READ = 1,
	CAP_WRITE = 2,
	CAP_REPLICATE = 4, /* only OSDs have it, and no text grants it */
	CAP_EXECUTE = 8,
	CAP_ADMINISTER = 16,
	CAP_ALL = CAP_READ | CAP_WRITE | CAP_EXECUTE | CAP_ADMINISTER
};

enum {
	MAX_CAPS_BYTES = 1000, /* of text: its rules must fit in a ticket */
	MAX_CAP_RULES = 32
};

/* What is allowed in one place only. */
#define CAP_RULE_FIELDS(F, T)                                                          \
	F(T, uint8, allowed)                                                           \
	F(T, bytes, subject) /* a pool, or nothing for all; at a monitor, a command */ \
	F(T, bytes, nspace)                                                            \
	F(T, flag, exact) /* or else every namespace that starts so */
CODEC_STRUCT(cap_rule, CAP_RULE_FIELDS);

enum caps_kind {
	CAPS_MON,
	CAPS_OSD
};

struct caps {
	uint32_t everywhere;
	cap_rule_t items[MAX_CAP_RULES];
	uint32_t count;
};

/* The rules borrow from the text. After -EINVAL or -E2BIG, `caps` allows nothing. */
int caps_parse(enum caps_kind kind, bytes_t text, struct caps *caps, struct error *error);

/* What the rules allow in a namespace of a pool; or, for NULL, in all of its namespaces at once. */
uint32_t cap_rules_allow(cap_rule_list_t rules, bytes_t subject, const bytes_t *nspace);

static inline uint32_t caps_allow(struct caps *caps, bytes_t subject, const bytes_t *nspace)
{
	return caps->everywhere |
	       cap_rules_allow((cap_rule_list_t){ caps->items, caps->count }, subject, nspace);
}
