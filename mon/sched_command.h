/* The commands that change the queues, and those that show the scheduler and recovery. Pure. */
#pragma once

#include "mon/command.h"

/* Each changes a draft of the configuration, and fills the command's status if it fails. */
typedef int queues_change_fn(struct command *command, struct config_draft *draft);
queues_change_fn queues_set, queues_remove, queues_load, queues_reset;
/* Leaves the new configuration in the command, if the change and its outcome are valid. */
int queues_change(struct command *command, const struct cluster_view *view,
		  queues_change_fn *change);

/* sched_report.c. A list ends after a few hundred rows, and says how many there are. */
json_t *report_sched_config(const struct cluster_view *view);
json_t *report_queues(const struct cluster_view *view);
json_t *report_apps(const struct cluster_view *view);
json_t *report_containers(const struct cluster_view *view);
json_t *report_history(const struct cluster_view *view);
/* With the jobs that wait, or else with those of one PG. */
json_t *report_recovery(const struct cluster_view *view, const pg_id_t *pg);
