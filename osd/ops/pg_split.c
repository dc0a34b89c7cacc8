/* Splits a PG in one transaction. No object moves: a PG is a range of the store's keys. */
#include "common/base/log.h"
#include "osd/ops/integrity.h"
#include "osd/pg/split.h"

/* A pass for removed snapshots starts again, since its cursor may lie in another part. */
static void inherit_trim(struct pg *part, const struct pg *parent)
{
	part->trim.done = parent->trim.done;
	part->trim.cursor.length = 0;
	pg_stage_trim(part);
}

void pg_split(struct pg *parent, uint32_t pg_count, struct pg_list *created)
{
	struct pg_service *service = parent->service;
	struct pg_copy *copy = &parent->peering.copy;
	struct store_pg_usage left = store_pg_usage(parent->stored);
	uint32_t first = created->count;

	for (pg_id_t id = pg_next_child(copy->id, copy->pg_count, copy->id); id.seed < pg_count;
	     id = pg_next_child(copy->id, copy->pg_count, id))
		APPEND(*created,
		       pg_add(service, id, pg_count, store_pg_create(service->store, id)));

	uint32_t parts = created->count - first + 1;
	struct store_pg_usage share = { left.objects / parts, left.bytes / parts };

	split_prepare(copy, parts, &service->actions);
	pg_apply_edits(parent, &service->actions);
	for (uint32_t i = first; i < created->count; i++) {
		struct pg *child = created->items[i];

		split_off(&child->peering.copy, copy, io_now(service->io), &service->actions);
		inherit_trim(child, parent);
		integrity_inherit(child, parent);
		pg_apply_edits(child, &service->actions);
		store_pg_estimate(service->store, child->stored, child->peering.copy.range, share);
		left.objects -= share.objects;
		left.bytes -= share.bytes;
	}
	split_narrow(copy, pg_count, &service->actions);
	if (parts > 1) {
		inherit_trim(parent, parent);
		store_pg_estimate(service->store, parent->stored, copy->range, left);
		log_info("pg " PG_FORMAT " is split", PG_ARG(copy->id));
	}
	pg_flush(parent, NULL);
}
