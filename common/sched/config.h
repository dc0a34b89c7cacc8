/* The queue configuration, as the monitors store it, and the ways to change it. Pure. */
#pragma once

#include "common/base/error.h"
#include "common/base/resources.h"

enum {
	MAX_QUEUES = 1024,
	MAX_QUEUE_DEPTH = 16,
	MAX_QUEUE_PATH_BYTES = 1024,
	MAX_RULES = 256,
	MAX_USER_LIMITS = 1024
};

/* Every setting is a number, or UNSET. Weights, factors and fractions count in millionths. */
#define UNSET UINT64_MAX
#define SCHED_ONE UINT64_C(1000000)

enum sched_policy {
	POLICY_DRF,
	POLICY_DRF_SUM, /* a parent's share is the plain sum of its children's, as in Hadoop */
	POLICY_FAIR,
	POLICY_FIFO,
	POLICY_CAPACITY,
	POLICIES
};
extern const char *const sched_policy_names[POLICIES];

/* Amounts, of which zero is no bound; or else a fraction of all that there is. */
#define SCHED_BOUND_FIELDS(F, T) \
	F(T, resources, amount)  \
	F(T, uint64, fraction)
CODEC_STRUCT(sched_bound, SCHED_BOUND_FIELDS);

#define QUEUE_CONFIG_FIELDS(F, T)                                          \
	F(T, bytes, path)    /* such as root.dev.eng */                    \
	F(T, uint64, parent) /* it takes no work, even without children */ \
	F(T, uint64, policy)                                               \
	F(T, uint64, weight)                                               \
	F(T, sched_bound, minimum)                                         \
	F(T, sched_bound, maximum)                                         \
	F(T, uint64, capacity)                                             \
	F(T, uint64, maximum_capacity)                                     \
	F(T, uint64, minimum_user_limit)                                   \
	F(T, uint64, user_limit_factor)                                    \
	F(T, uint64, max_running_apps)                                     \
	F(T, uint64, master_share)                                         \
	F(T, uint64, min_share_timeout)                                    \
	F(T, uint64, fair_share_timeout)                                   \
	F(T, uint64, fair_share_threshold)                                 \
	F(T, uint64, preemptable)
CODEC_STRUCT(queue_config, QUEUE_CONFIG_FIELDS);

#define SCHED_RULES(X)                                    \
	X(SPECIFIED, "specified")                         \
	X(USER, "user")                                   \
	X(PRIMARY_GROUP, "primaryGroup")                  \
	X(SECONDARY_GROUP, "secondaryGroupExistingQueue") \
	X(DEFAULT, "default")                             \
	X(REJECT, "reject")

enum rule_kind {
#define X(name, text) RULE_##name,
	SCHED_RULES(X)
#undef X
	RULE_KINDS
};
extern const char *const rule_names[RULE_KINDS];

#define PLACEMENT_RULE_FIELDS(F, T)                                                  \
	F(T, uint8, kind)                                                            \
	F(T, flag, create)                                                           \
	F(T, bytes, queue) /* of RULE_DEFAULT */                                     \
	F(T, flag, strict) /* a queue that it names in vain rejects the work */      \
	F(T, flag, nested) /* it names a parent, and the user's queue is below it */ \
	F(T, flag, create_nested)                                                    \
	F(T, bytes, only_user) /* unless empty, it passes on all others */           \
	F(T, bytes, only_group)
CODEC_STRUCT(placement_rule, PLACEMENT_RULE_FIELDS);

#define USER_LIMIT_FIELDS(F, T) \
	F(T, bytes, user)       \
	F(T, uint64, max_running_apps)
CODEC_STRUCT(user_limit, USER_LIMIT_FIELDS);

#define SCHED_CONFIG_FIELDS(F, T)                                                         \
	F(T, queue_config_list, queues) /* the root first, and parents before children */ \
	F(T, queue_config, defaults)                                                      \
	F(T, placement_rule_list, rules) /* none stands for: specified, user */           \
	F(T, user_limit_list, users)                                                      \
	F(T, uint64, user_max_running_apps)                                               \
	F(T, uint64, host_delay) /* offers to miss, as a fraction of the OSDs */          \
	F(T, uint64, rack_delay)                                                          \
	F(T, uint64, host_delay_offers) /* or as a number */                              \
	F(T, uint64, rack_delay_offers)                                                   \
	F(T, uint64, capacity_preemption)                                                 \
	F(T, uint64, preemption_warning)
CODEC_STRUCT(sched_config, SCHED_CONFIG_FIELDS);

static inline uint64_t setting_or(uint64_t value, uint64_t otherwise)
{
	return value == UNSET ? otherwise : value;
}

static inline double setting_fraction(uint64_t value, double otherwise)
{
	return value == UNSET ? otherwise : (double)value / SCHED_ONE;
}

queue_config_t queue_config_unset(bytes_t path);
/* Empty for the root. */
bytes_t queue_path_parent(bytes_t path);
/* Puts "root." before a name that lacks it. Returns no bytes unless the path is well-formed. */
bytes_t queue_path_of(bytes_t name, char path[MAX_QUEUE_PATH_BYTES]);
enum sched_policy sched_config_policy(const sched_config_t *config, const queue_config_t *queue,
				      bool is_leaf);

/* Where a queue stands in the tree. */
struct queue_place {
	int parent; /* -1 if none comes before it, or if its own path does */
	bool is_leaf, has_leaf_with_minimum;
	uint32_t children;
	uint64_t capacities; /* of its children together, or UNSET if one has none */
};
/* One for each queue, for free(). */
struct queue_place *sched_config_places(const sched_config_t *config);

/* A configuration that is being changed. It copies all text that it is given. */
struct config_draft {
	sched_config_t config;
	struct arena *arena;
};

/* Starts from `base`, or from the default if that is NULL. */
void config_draft_init(struct config_draft *draft, const sched_config_t *base);
void config_draft_free(struct config_draft *draft);
bytes_t config_draft_keep(struct config_draft *draft, bytes_t text);

/* These return a negative errno with the reason; the first otherwise gives the queue's index. */
int config_draft_add_queue(struct config_draft *draft, bytes_t name, struct error *error);
int config_draft_remove_queue(struct config_draft *draft, bytes_t name, struct error *error);
/* Replaces the rules with those of a text such as "specified:nocreate,default=dev.eng". */
int config_draft_set_rules(struct config_draft *draft, const char *text, struct error *error);
int config_draft_limit_user(struct config_draft *draft, bytes_t user, const char *value,
			    struct error *error);

/* What sched_config_check objects to: an index, or -1. */
struct config_fault {
	int queue, rule;
};
int sched_config_check(const sched_config_t *config, struct config_fault *fault,
		       struct error *error);

/* settings.c: by name and as text, where "none" unsets. */

int queue_config_set(queue_config_t *queue, const char *name, const char *value,
		     struct error *error);
int sched_config_set(sched_config_t *config, const char *name, const char *value,
		     struct error *error);
/* Only what is set, in the words that set it. */
struct json_t *sched_config_to_json(const sched_config_t *config);

/* yarn_file.c: reads a fair-scheduler.xml or capacity-scheduler.xml into a new draft. */
int config_draft_load(struct config_draft *draft, bytes_t xml, struct error *error);
