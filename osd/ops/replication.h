/*
 * Primary-copy replication. Every member applies a PG's writes in log order, each as one
 * transaction with its entry. A write is stable once all members have it on disk, backfill targets
 * too.
 */
#pragma once

#include "osd/ops/pg.h"

/*
 * Gives the entry and the change the next version, and sends them on while this OSD journals them.
 * Without mutations, `object` may be NULL.
 */
void replication_issue(struct pg *pg, log_entry_t *entry, struct store_object *object,
		       object_change_t *change, const struct chain *data);

/* Likewise after making a clone, if there is one. All objects that the changes name are held. */
void replication_issue_joint(struct pg *pg, logged_change_list_t clones, log_entry_t *entry,
			     struct store_object *object, object_change_t *change,
			     const struct chain *data);

/* This takes the data. */
void replication_receive_write(struct pg *pg, struct message *message);
void replication_receive_committed(struct pg_service *service, osd_id_t from,
				   const pg_committed_t *committed);

/* Peering has restarted. Writes that were not applied are not in this copy's log either. */
void replication_drop_all(struct pg *pg);
