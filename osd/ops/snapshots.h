/*
 * What snapshots add to a request: finding the state that a snapshot shows, and cloning before a
 * write. doc/internals/snapshots.md has the rules and the reasons.
 */
#pragma once

#include "osd/ops/request.h"

/* Returns 0, or why the request's snapshot context is refused. */
int snapshots_check(const struct pg *pg, const osd_op_t *op, bool writes);

/*
 * For the first request of a loaded head: whether the clones that it needs are at hand. If not, the
 * head's requests are run again when that may have changed. It sets `snaps`, if that is needed.
 */
bool snapshots_admit(struct request *request);

/* The rest is only for a request with `snaps`. These five follow its admission. */

/* Corrects the execution's `before`, and sets its `restored`. */
void snapshots_show(struct request *request);
/* The object that its queries are about. */
struct store_object *snapshots_subject(const struct request *request);
/* Whether a write leaves one object more, by its clone. */
bool snapshots_add_clone(const struct request *request);
/* Adds what a write takes only because of clones. */
void snapshots_add_growth(const struct request *request, store_room_t *growth);
/* As replication_issue, with the clone that the write causes, if any. */
void snapshots_issue(struct request *request, log_entry_t *entry, object_change_t *change);

/* It will be admitted again, and other requests may have made clones by then. */
void snapshots_forget_listing(struct request *request);
void snapshots_release(struct request *request);
/* Only its memory. */
void snapshots_free(struct snap_view *view);

/* Whether every snapshot that showed this clone has been removed. */
bool snapshots_are_gone(const struct pg *pg, const struct store_object *clone);
