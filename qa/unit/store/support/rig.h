/* One store in a simulated world, with calls that run the world until they have their answer. */
#pragma once

#include "common/base/error.h"
#include "common/base/object_key.h"
#include "osd/store/store.h"
#include "qa/sim/sim.h"
#include "qa/unit/unit.h"

#define BLOCK_PATH "/osd/block"
#define TEXT(text) bytes_of_string(text)
#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no '%s' in '%s'", part, text)

enum crash {
	CRASH_PROCESS,
	CRASH_MACHINE
};

struct rig {
	struct sim *sim; /* NULL on a real loop */
	struct sim_machine *machine;
	struct sim_process *process;
	struct loop *loop;
	struct store_config config;
	struct store *store;
	struct store_pg *pg;   /* 1.0 */
	struct builder loaded; /* what store_load_pgs gave, as text */
	struct error error, failure;
	bool failed, relieved;
	uint64_t counter;
};

/* A world with no store yet: 8M, with a journal of 256K and 1M of memory. */
struct rig *rig_new(uint64_t seed);
/* Formats and opens it, and creates the PG. */
struct rig *rig_start(struct rig *rig);
void rig_free(struct rig *rig);

/* Opens the store, and loads its PGs through `visitor` or else into `loaded`. */
int rig_open(struct rig *rig, const struct store_pg_visitor *visitor);
void rig_crash(struct rig *rig, enum crash how);
void rig_restart(struct rig *rig, enum crash how);
/* Crashes the store, and gives its index for kv_close. */
struct kv *rig_open_index(struct rig *rig);
void rig_wait(struct rig *rig, const bool *flag);
/* Until all is checkpointed, and nothing is left to happen. */
void rig_settle(struct rig *rig);
struct store_status rig_status(const struct rig *rig);

struct flag_waiter {
	struct store_waiter waiter;
	bool done;
};
struct store_waiter *flag_waiter(struct flag_waiter *flag);
void rig_commit(struct rig *rig);

struct store_object *rig_hold(struct rig *rig, bytes_t key);

/* These change an object, and leave the transaction open. */
void rig_change(struct rig *rig, const char *name, mutation_t mutation, const struct chain *data);
void rig_write(struct rig *rig, const char *name, uint32_t offset, uint32_t length, char filler);
void rig_set_key(struct rig *rig, const char *name, bytes_t key, bytes_t value);

struct flag_query {
	struct store_query query;
	bool done, at_once;
};
void rig_begin_query(struct rig *rig, const char *name, struct flag_query *query);
/* An answer as text: data as runs, as in "3a 2- 1b" where '-' is zero; "k=v" for pairs; "EIO". */
const char *rig_answer(struct rig *rig, struct flag_query *query);
const char *rig_ask(struct rig *rig, const char *name, struct store_query query);
const char *rig_read(struct rig *rig, const char *name);

/* The offset of the first block of the file, from `from` on, that starts with eight of `filler`. */
uint64_t rig_find_block(struct rig *rig, uint64_t from, char filler);
