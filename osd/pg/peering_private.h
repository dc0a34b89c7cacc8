/* Between peering.c, which any copy runs, and peering_primary.c. */
#pragma once

#include "osd/pg/peering.h"

void peering_enter(struct peering *p, enum peering_state state);

void primary_start_round(struct peering *p, const struct peering_step *step);
void primary_forget_round(struct peering *p);
void primary_follow_map(struct peering *p, const struct peering_step *step);
void primary_take_notify(struct peering *p, incarnation_t from, const pg_notify_t *notify,
			 const struct peering_step *step);
void primary_take_log(struct peering *p, incarnation_t from, const pg_log_reply_t *reply,
		      const struct peering_step *step);
void primary_take_activated(struct peering *p, incarnation_t from, const pg_activated_t *activated,
			    const struct peering_step *step);
void primary_take_stray(struct peering *p, incarnation_t from, const struct peering_step *step);
