/*
 * An OSD's objects, PG logs and PG records, in a journalled `block` file with a key-value index.
 * It belongs to the io's thread, and never makes that thread wait.
 *
 * A change is visible to every later call at once, and durable later. The changes between two
 * calls of store_commit are one transaction. Transactions become durable in order, so a crash keeps
 * a prefix of them. Callbacks come from the loop, never from inside a call to the store.
 */
#pragma once

#include "common/base/buf.h"
#include "common/base/object_key.h"
#include "common/io/io.h"
#include "common/msg/mutation.h"

struct store;
struct store_pg;

struct store_config {
	struct io *io;
	const char *path; /* the folder of `block` and `index` */
	guid_t fsid;
	osd_id_t osd;
	uint64_t memory_bytes;
	uint64_t size_bytes, journal_bytes; /* for store_format; a journal of 0 is chosen for you */

	void *owner;
	/* The disk or the index failed. Nothing becomes durable any more, and the OSD must stop. */
	void (*failed)(void *owner, const char *reason);
	/* store_is_busy has turned false. */
	void (*relieved)(void *owner);
	/*
	 * With this the store is only inspected: it answers queries, and not a byte of it changes.
	 * Damage that leaves something to be read is told here, and does not stop the opening.
	 */
	void (*damaged)(void *owner, const char *what);
};

/* These two block. They refuse a foreign, locked, newer or damaged store, and leave it as it is. */
int store_format(const struct store_config *config, struct error *error);
int store_open(const struct store_config *config, struct store **opened, struct error *error);
/* Whether store_open's error says that the store is this OSD's, as far as can be told, but bad. */
static inline bool store_error_is_damage(int error)
{
	return error == -EIO || error == -EBADMSG || error == -EINVAL;
}
/* After the io has halted. It writes nothing, so closing is the same as crashing. */
void store_close(struct store *store);

struct store_status {
	uint64_t id;   /* random, from store_format */
	uint64_t runs; /* see store_count_run */
	lock_site_t lock;
	uint64_t total_bytes, used_bytes; /* of the data area; used includes what is reserved */
	uint64_t index_bytes;		  /* which count against the total too */
	uint64_t index_room_bytes;	  /* what the file system lets the index grow by */
	uint64_t oldest_io_started_ns;	  /* of the disk and index work in flight; 0 if none */
};
void store_status(const struct store *store, struct store_status *status);
/* Call it about once a second, with the number of stores on this one's file system. */
void store_survey(struct store *store, uint32_t sharers);

/* The cache does without so much of its memory, as far as it can, until the next call. */
void store_lend_cache(struct store *store, uint64_t bytes);

/* Writers should pause. The store accepts changes all the same, and they wait in memory. */
bool store_is_busy(const struct store *store);

/* Embedded in its owner, and stays in place until it is called. */
struct store_waiter {
	void (*done)(struct store_waiter *waiter);
	uint64_t sequence; /* the store's, as is the link */
	TAILQ_ENTRY(store_waiter) link;
};

/*
 * Ends the transaction, which must happen before the callback that began it returns. `durable`,
 * unless NULL, is called once this and all earlier ones are durable, in the order of the commits.
 * An empty transaction costs no write.
 */
void store_commit(struct store *store, struct store_waiter *durable);

/* A change that raises `runs`. Who has seen that figure can tell an older copy of the store. */
void store_count_run(struct store *store);

/* For work that can wait: like an empty commit, but made only once the store is not busy. */
void store_await_relief(struct store *store, struct store_waiter *waiter);

/* Objects */

/* The store's, for its holders to read. It follows every change. */
struct store_object {
	bytes_t key;
	bool loaded; /* until then, the rest means nothing and the object cannot be used */
	int error;   /* loading failed, so it cannot be used */
	bool exists;
	uint32_t size;
	eversion_t version;
	uint64_t mtime_ns;
	uint64_t omap_bytes; /* at least what a copy of its omap takes */
	pair_list_t xattrs;  /* sorted */
};

/*
 * Holds an object in memory, whether or not it exists. If it is not loaded when this returns,
 * `loaded`, unless NULL, is called once it is; release it no sooner.
 */
struct store_object *store_hold(struct store *store, bytes_t key, struct store_waiter *loaded);
void store_release(struct store *store, struct store_object *held);

/* Whether a key from outside can be given to store_hold. */
static inline bool store_key_is_valid(bytes_t key)
{
	return key.length && key.length <= MAX_KEY_BYTES;
}

/* Whether a change from outside can be given to store_change, with so many bytes of data. */
bool store_change_is_valid(const object_change_t *change, size_t data_length);

/*
 * Copies the change and references the data. Primaries ask to keep it cached once it is clean,
 * which small data is only if the object was read lately. Its source, if it has one, is another
 * object that is held and loaded; the two then share blocks.
 */
void store_change(struct store *store, struct store_pg *pg, struct store_object *object,
		  const object_change_t *change, const struct chain *data, bool cache);

/* About how much a copy of the object adds to the index. */
uint64_t store_copy_growth(const struct store *store, const struct store_object *source);

/* The first offset from `offset` on that may hold other than zeros, or the size. */
uint32_t store_skip_hole(struct store *store, struct store_object *object, uint32_t offset);

/* Queries */

enum store_query_kind {
	STORE_READ,	 /* `offset` and `length`, cut to the size -> data */
	STORE_OMAP_SCAN, /* the range -> pairs, more */
	STORE_OMAP_GET,	 /* `wanted` -> the pairs that exist, sorted, each once, more */
	STORE_LIST,	 /* the range of object keys -> objects, more */
};

/*
 * A query sees the state at the time of the call, whatever changes while it runs. It stays in
 * place, with what it points to, until it is answered; its object need not stay held.
 */
struct store_query {
	enum store_query_kind kind;
	uint32_t offset, length;
	bytes_t start, end; /* from `start`, up to but without `end`; an empty end is no limit */
	/*
	 * A page of a range ends with the entry that reaches either. If wanted pairs exceed
	 * `max_bytes`, only some are given, with `more`. 0 is no limit.
	 */
	uint32_t max_entries, max_bytes;
	bool keys_only; /* without values, or versions */
	bool urgent;	/* a short scan of what is in memory is made at once, not on a worker */
	bool once;	/* what is read from the disk is not worth a place in the cache */
	bool from_disk; /* whatever the cache has */
	bool salvages;	/* damaged blocks read as zeros, and the result stays 0 */
	bool digests;	/* gives `digest` in place of the data; `offset` starts a block */
	pair_list_t wanted;
	void (*done)(struct store_query *query);

	int result;		   /* 0, or -EIO for a failed read or a wrong checksum */
	byte_range_list_t damaged; /* runs of whole blocks; none if it was the index that failed */
	struct chain data;
	uint64_t digest; /* the same for the same bytes, however they are stored */
	pair_list_t pairs;
	listed_object_list_t objects;
	bool more;
	void *memory; /* the store's: what the lists point into */
};

/* Returns true if it is answered already; otherwise `done` follows. STORE_LIST takes no object. */
bool store_query(struct store *store, struct store_object *object, struct store_query *query);
/* Frees the answer. Also for a query that was never started, or was in flight at store_close. */
void store_query_clear(struct store_query *query);

/* PGs. The store counts a PG's objects, and keeps its log and records without reading them. */

struct store_pg_usage {
	uint64_t objects, bytes;
};

struct store_pg *store_pg_create(struct store *store, pg_id_t id);
/* With its log and records. It must have no objects left. */
void store_pg_remove(struct store *store, struct store_pg *pg);
struct store_pg_usage store_pg_usage(const struct store_pg *pg);
/* The PG's objects are now those in the range. The store counts them after the next checkpoint. */
void store_pg_estimate(struct store *store, struct store_pg *pg, struct key_range range,
		       struct store_pg_usage estimate);

/* An entry's counter is above those of all the entries that the log has. */
void store_log_append(struct store *store, struct store_pg *pg, uint64_t counter, bytes_t entry);
/* Drops the entries up to and with `counter`; drops those after it. */
void store_log_trim(struct store *store, struct store_pg *pg, uint64_t counter);
void store_log_rewind(struct store *store, struct store_pg *pg, uint64_t counter);

void store_record_put(struct store *store, struct store_pg *pg, bytes_t key, bytes_t value);
void store_record_remove(struct store *store, struct store_pg *pg, bytes_t key);

/* For each PG in turn: `pg`, its records in order of key, its log in order. An error ends it. */
struct store_pg_visitor {
	void *context;
	int (*pg)(void *context, pg_id_t id, struct store_pg *pg);
	int (*record)(void *context, bytes_t key, bytes_t value);
	int (*entry)(void *context, bytes_t entry);
};

/* Blocks. Call it right after store_open. */
int store_load_pgs(struct store *store, const struct store_pg_visitor *visitor,
		   struct error *error);

/* Inspection */

struct store_census {
	uint64_t objects, bytes, blocks, omap_keys; /* as of the last checkpoint */
};

/*
 * Checks the index against itself and the bitmap, and with `reads_data` each block against its
 * checksum. It tells each finding to the config's `damaged`. Blocks.
 */
struct store_census store_fsck(struct store *store, bool reads_data);
