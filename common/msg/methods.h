/* The methods that STEP_CALL and STEP_CALL_WRITING run, and the formats of the lock class. */
#pragma once

#include "common/base/packed.h"

/* X(class, method, writes). A client must know which write, to order and resend them. */
#define METHODS(X)                    \
	X(lock, lock, true)           \
	X(lock, unlock, true)         \
	X(lock, break_lock, true)     \
	X(lock, set_cookie, true)     \
	X(lock, get_info, false)      \
	X(lock, list_locks, false)    \
	X(lock, assert_locked, false) \
	X(hello, say_hello, false)

/* Returns its place in METHODS; or -EPERM for an unknown class, and -EOPNOTSUPP for a method. */
int method_find(bytes_t class, bytes_t method);
bool method_writes(int place);

enum lock_type {
	LOCK_TYPE_NONE,
	LOCK_TYPE_EXCLUSIVE,
	LOCK_TYPE_SHARED,
	LOCK_TYPE_EPHEMERAL /* exclusive, and its object goes with it */
};

enum {
	LOCK_MAY_RENEW = 1,
	LOCK_MUST_RENEW = 2
};

struct locker {
	uint64_t instance;
	bytes_t cookie, description;
	uint64_t expires_ns; /* on the wall clock; 0 for never */
};

/* A lock as it is stored, which is also the answer of lock.get_info. */
struct lock_info {
	enum lock_type type;
	bytes_t tag;
	struct {
		struct locker *items; /* for free(); it has room for one more */
		uint32_t count;
	} lockers;
};

/* No bytes are a lock that was never taken. It borrows from them. Returns 0, -EIO or -ENOMEM. */
int lock_info_unpack(bytes_t packed, struct lock_info *lock);
void lock_info_pack(struct builder *out, const struct lock_info *lock);

void pack_client_name(struct builder *out, uint64_t instance);
uint64_t unpack_client_name(struct unpacker *in);
void pack_time(struct builder *out, uint64_t ns);
uint64_t unpack_time(struct unpacker *in);
