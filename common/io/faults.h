/*
 * Network faults that a user injects into a local cluster. A daemon with `fault_file` set follows
 * the rules in that file, and applies them to its own sockets. The file has one rule a line:
 *
 *	partition|refuse A B
 *	delay A B MILLISECONDS
 *
 * A and B are IP addresses, and B may be `*` for every other daemon. Rules hold in both directions.
 */
#pragma once

#include "common/base/addr.h"

enum fault_kind {
	FAULT_NONE,
	FAULT_DELAY,	 /* everything arrives later, in each direction */
	FAULT_PARTITION, /* nothing passes and nobody is told; connects hang */
	FAULT_REFUSE,	 /* connections are reset, and connects give ECONNREFUSED */
};

enum {
	MAX_FAULTS = 256,
	MAX_FAULT_DELAY_MS = 60000
};

/* Only the IP addresses count. A zero `b` is every other daemon: 127.0.1.0 to 127.0.2.255. */
struct fault {
	enum fault_kind kind;
	addr_t a, b;
	uint32_t delay_ms;
};

/* Where several rules cover a pair, the last one holds. */
struct faults {
	struct fault items[MAX_FAULTS];
	int count;
};

/* A missing file has no rules. */
int faults_load(const char *path, struct faults *faults, struct error *error);
/* Replaces any rule for the same pair. Returns -E2BIG or -EINVAL past the limits above. */
int faults_add(struct faults *faults, const struct fault *fault, struct error *error);
/*
 * Removes the rules between `a` and `b`; without `b`, all that name `a`; without either, all.
 * Returns how many there were.
 */
int faults_heal(struct faults *faults, const addr_t *a, const addr_t *b);
/* The rule that holds between two addresses, or NULL. */
const struct fault *faults_between(const struct faults *faults, const addr_t *a, const addr_t *b);

/*
 * Replaces the file atomically, then waits until every running daemon has taken up the new rules.
 * Returns 0; or 1 if some daemon has not after `timeout_ns`, such as a frozen one, which will when
 * it runs again; or an error. Two editors must not overlap between load and save.
 */
int faults_save(const char *path, const struct faults *faults, uint64_t timeout_ns,
		struct error *error);
