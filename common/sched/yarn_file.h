/* Between the readers of YARN's two files. */
#pragma once

#include "common/sched/config.h"
#include "common/sched/xml.h"

struct yarn_file {
	struct config_draft *draft;
	struct error *error;
	/* Where each came from, for a fault that shows only in the whole. */
	const struct xml_element *queues[MAX_QUEUES], *rules[MAX_RULES];
};

/* A setting's name in the file, and here. Tables end with a zeroed one. */
struct yarn_name {
	const char *theirs, *ours;
};
const char *yarn_name_lookup(const struct yarn_name *table, const char *theirs);

/* Each refuses with the line of `at`. The first returns the queue's index. */
int yarn_add_queue(struct yarn_file *file, const struct xml_element *at, int parent, bytes_t name);
int yarn_add_rule(struct yarn_file *file, const struct xml_element *at, placement_rule_t rule);
/* Sets something of a queue, or of the scheduler if `queue` is negative. */
int yarn_set(struct yarn_file *file, const struct xml_element *at, int queue, const char *name,
	     const char *value);
int yarn_flag(struct yarn_file *file, const struct xml_element *at, const char *text, bool *flag);
/* Only the monitors' keys say who may do what, so an ACL must admit everybody. */
int yarn_accept_acl(struct yarn_file *file, const struct xml_element *at, const char *value);

int fair_file_read(struct yarn_file *file, const struct xml_element *allocations);
int capacity_file_read(struct yarn_file *file, const struct xml_element *configuration);
