/*
 * The memory for messages that a process receives. A message takes credit from a pool before any is
 * allocated for it, and the credit goes back when its owner has done with it.
 *
 * The pool has a share for each kind of traffic and each bracket of size, and no share lends to
 * another. So replication never waits for clients, nor a small message for a large one.
 */
#pragma once

#include "common/io/io.h"

enum traffic {
	TRAFFIC_CONTROL,
	TRAFFIC_REPLICATION,
	TRAFFIC_RECOVERY,
	TRAFFIC_CLIENT,
	TRAFFICS
};

enum bracket {
	BRACKET_EAGER,
	BRACKET_RENDEZVOUS,
	BRACKET_OUTSIZE, /* larger than half the share before it: these come one at a time */
	BRACKETS
};

/* It may be moved by assignment. All zeros is no credit, which every function accepts. */
struct credit {
	struct holding *holding;
	uint64_t bytes;
};

/* A wish for credit. It stays in place while it waits. */
struct claim {
	struct credit credit;
	bool waiting;
	void (*granted)(struct claim *claim); /* from the loop, if it had to wait */
	TAILQ_ENTRY(claim) link;
};

struct share {
	uint64_t size, used;
	bool contended; /* a claim waits for room, and no other may pass it */
	TAILQ_HEAD(, claim) claims;
};

/* What one account has of one share. */
struct holding {
	struct account *account;
	struct share *share;
	uint64_t used;
};

/* One for each connection, which it outlives until all of its credit is back. */
struct account {
	struct credit_pool *pool;
	LIST_ENTRY(account) link;
	struct holding holdings[BRACKETS];
	bool closed;
};

struct credit_pool {
	struct io *io;
	struct io_task serve;
	struct share shares[TRAFFICS][BRACKETS];
	LIST_HEAD(, account) accounts;
};

void credit_pool_init(struct credit_pool *pool, struct io *io, uint64_t bytes);
/* Credit that is still out must not be released afterwards. */
void credit_pool_destroy(struct credit_pool *pool);

/* NULL without memory. */
struct account *account_open(struct credit_pool *pool, enum traffic traffic);
void account_close(struct account *account);
enum bracket account_bracket(const struct account *account, uint64_t rendezvous_bytes);

/* Returns whether the claim has its credit at once. */
bool claim_make(struct claim *claim, struct account *account, enum bracket bracket, uint64_t bytes);
/* The same, but an account that has nothing gets it even from a share that is used up. */
bool claim_make_first_free(struct claim *claim, struct account *account, uint64_t bytes);
/* Stops waiting, or gives back what was granted. */
void claim_drop(struct claim *claim);

/* Leaves none behind. */
struct credit credit_move(struct credit *from);
/* For a message that turns out to cost more than its length. It never waits, but later ones do. */
void credit_raise(struct credit *credit, uint64_t bytes);
void credit_release(struct credit *credit);
/* Whether another connection waits for its share. */
bool credit_is_wanted(const struct credit *credit);
