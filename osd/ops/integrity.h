/*
 * What a PG knows of damage to its copies. An object is a suspect from when a read, a scrub or
 * recovery finds fault with it until osd/recovery has tried to repair it. What that leaves, and
 * when the PG was scrubbed, is in a record that the primary shares with the members.
 */
#pragma once

#include "osd/ops/object.h"

enum {
	RECORD_INTEGRITY = 's',
	MAX_DAMAGED_OBJECTS = 256 /* that a record lists */
};

struct suspect {
	struct object *object; /* which it holds */
	byte_range_t blocks;   /* to be checked on every member */
	bool by_scrub;
	/* Members whose copy is to be replaced, a bit for each, as of the log at `counter`. */
	uint32_t outvoted;
	uint64_t counter;
	eversion_t agreed;
	TAILQ_ENTRY(suspect) link;
};

struct suspect *integrity_suspect(struct pg *pg, bytes_t key, byte_range_t blocks);
void integrity_release(struct suspect *suspect);

/* Each count is of copies. */
void integrity_count(const struct suspect *suspect, uint32_t errors, uint32_t repaired);
void integrity_note_damaged(struct pg *pg, damaged_object_t damaged);
/* Every member has those blocks now, unless they are noted as damaged next. */
void integrity_note_checked(const struct object *object, byte_range_t checked);
/* The primary issues this change. If that removes the object, its damage is gone. */
void integrity_note_write(struct pg *pg, bytes_t key, mutation_list_t mutations);
/* A deep scrub has passed over everything, so what it has not confirmed is gone. */
void integrity_forget_unconfirmed(struct pg *pg);
void integrity_note_change(struct pg *pg);

/* For a primary that has peered: shares the record if need be, and makes suspects of what is due.
 */
void integrity_advance(struct pg *pg);
/* Each second. Makes a suspect of any damaged object that was written since, or lacked room. */
void integrity_review(struct pg *pg);
void integrity_receive(struct pg *pg, incarnation_t from, const integrity_record_t *record);
/* Peering has restarted. */
void integrity_drop(struct pg *pg);

/* The deepest scrub that an operator or the schedule asks for. */
enum scrub_depth integrity_scrub_due(const struct pg *pg);
void integrity_describe(const struct pg *pg, pg_stat_t *stat);

/* For the PG that a split has made of part of `parent`. Adds to the step. */
void integrity_inherit(struct pg *pg, const struct pg *parent);
int integrity_load(struct pg *pg, bytes_t value, struct arena *arena);
void integrity_free(struct pg *pg);
