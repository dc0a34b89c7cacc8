/* Advisory locks. Each is the xattr "lock.NAME", and expires by the primary's wall clock. */
#include "osd/ops/step.h"

#define XATTR_PREFIX "lock."

/* A method's input, past the lock's name, and that lock without the holders that have expired. */
struct lock_call {
	struct step *step;
	struct unpacker in;
	bytes_t name;
	struct lock_info lock;
};

/* Leaves the xattr's name in `built`. */
static int load(struct lock_call *call)
{
	struct step *s = call->step;
	struct builder *built = &s->state->built;
	struct lock_info *lock = &call->lock;
	uint32_t alive = 0;

	builder_append(built, XATTR_PREFIX, strlen(XATTR_PREFIX));
	builder_append(built, call->name.data, call->name.length);

	const pair_t *xattr = built->failed ? NULL : step_xattr(s, builder_bytes(built));
	int err = lock_info_unpack(xattr ? xattr->value : (bytes_t){ 0 }, lock);

	if (built->failed || err == -ENOMEM)
		out_of_memory();
	FOR_EACH(locker, lock->lockers)
		if (!locker->expires_ns || locker->expires_ns >= s->execution->wall_clock_ns)
			lock->lockers.items[alive++] = *locker;
	lock->lockers.count = alive;
	return err;
}

static int compare_lockers(const void *left, const void *right)
{
	const struct locker *a = left, *b = right;

	if (a->instance != b->instance)
		return a->instance < b->instance ? -1 : 1;
	return bytes_compare(a->cookie, b->cookie);
}

static int save(struct lock_call *call)
{
	struct builder *built = &call->step->state->built;
	struct lock_info *lock = &call->lock;
	size_t name_length = built->length;

	qsort(lock->lockers.items, lock->lockers.count, sizeof(struct locker), compare_lockers);
	lock_info_pack(built, lock);
	if (built->failed)
		out_of_memory();
	return step_set_xattr(call->step, bytes_of(built->data, name_length),
			      bytes_of(built->data + name_length, built->length - name_length));
}

static int with_lock(struct step *s, bytes_t input, int (*act)(struct lock_call *call))
{
	struct lock_call call = { .step = s,
				  .in = unpack_struct(&(struct unpacker){ .rest = input }) };

	call.name = unpack_string(&call.in);

	int err = call.in.failed ? -EINVAL : load(&call);

	if (!err)
		err = act(&call);
	free(call.lock.lockers.items);
	return err;
}

static struct locker *find_locker(const struct lock_call *call, uint64_t instance, bytes_t cookie)
{
	FOR_EACH(locker, call->lock.lockers)
		if (locker->instance == instance && bytes_equal(locker->cookie, cookie))
			return locker;
	return NULL;
}

static void remove_locker(struct lock_call *call, struct locker *locker)
{
	*locker = call->lock.lockers.items[--call->lock.lockers.count];
}

/* How lock, assert_locked and set_cookie all go on. */
struct claim {
	enum lock_type type;
	bytes_t cookie, tag;
};

static struct claim unpack_claim(struct lock_call *call)
{
	struct claim claim = { .type = unpack_number(&call->in, 1) };

	claim.cookie = unpack_string(&call->in);
	claim.tag = unpack_string(&call->in);
	call->in.failed |= !call->name.length || claim.type == LOCK_TYPE_NONE ||
			   claim.type > LOCK_TYPE_EPHEMERAL;
	return claim;
}

static int take(struct lock_call *call)
{
	const struct execution *execution = call->step->execution;
	struct lock_info *lock = &call->lock;
	struct claim claim = unpack_claim(call);
	struct locker taker = { execution->client, claim.cookie, unpack_string(&call->in), 0 };
	uint64_t duration_ns = unpack_time(&call->in);
	unsigned renews = unpack_number(&call->in, 1) & (LOCK_MAY_RENEW | LOCK_MUST_RENEW);
	struct locker *held = find_locker(call, taker.instance, taker.cookie);

	if (call->in.failed || renews == (LOCK_MAY_RENEW | LOCK_MUST_RENEW))
		return -EINVAL;
	if (lock->lockers.count && !bytes_equal(claim.tag, lock->tag))
		return -EBUSY;
	if (held && !renews)
		return -EEXIST;
	if (!held && renews == LOCK_MUST_RENEW)
		return -ENOENT;
	if (held)
		remove_locker(call, held);
	if (lock->lockers.count && (claim.type != LOCK_TYPE_SHARED || lock->type != claim.type))
		return -EBUSY;
	taker.expires_ns = duration_ns ? execution->wall_clock_ns + duration_ns : 0;
	lock->type = claim.type;
	lock->tag = claim.tag;
	lock->lockers.items[lock->lockers.count++] = taker;
	return save(call);
}

static int release_of(struct lock_call *call, uint64_t instance)
{
	struct locker *held = find_locker(call, instance, unpack_string(&call->in));

	if (call->in.failed)
		return -EINVAL;
	if (!held)
		return -ENOENT;
	if (call->lock.type == LOCK_TYPE_EPHEMERAL)
		return step_mutate(call->step, (mutation_t){ .kind = MUTATION_REMOVE });
	remove_locker(call, held);
	return save(call);
}

static int release_own(struct lock_call *call)
{
	return release_of(call, call->step->execution->client);
}

static int release_named(struct lock_call *call)
{
	return release_of(call, unpack_client_name(&call->in));
}

static int find_claimed(struct lock_call *call, struct claim claim, struct locker **held)
{
	*held = find_locker(call, call->step->execution->client, claim.cookie);
	if (call->in.failed)
		return -EINVAL;
	if (!call->step->execution->exists)
		return -ENOENT;
	return *held && claim.type == call->lock.type && bytes_equal(claim.tag, call->lock.tag)
		       ? 0
		       : -EBUSY;
}

static int assert_held(struct lock_call *call)
{
	struct locker *held;

	call->step->state->built.length = 0;
	return find_claimed(call, unpack_claim(call), &held);
}

static int change_cookie(struct lock_call *call)
{
	struct claim claim = unpack_claim(call);
	bytes_t cookie = unpack_string(&call->in);
	struct locker *held;
	int err = find_claimed(call, claim, &held);

	if (err)
		return err;
	if (find_locker(call, held->instance, cookie))
		return -EBUSY;
	held->cookie = cookie;
	return save(call);
}

static int describe(struct lock_call *call)
{
	call->step->state->built.length = 0;
	lock_info_pack(&call->step->state->built, &call->lock);
	return 0;
}

int lock_class_lock(struct step *s, bytes_t input)
{
	return with_lock(s, input, take);
}

int lock_class_unlock(struct step *s, bytes_t input)
{
	return with_lock(s, input, release_own);
}

int lock_class_break_lock(struct step *s, bytes_t input)
{
	return with_lock(s, input, release_named);
}

int lock_class_set_cookie(struct step *s, bytes_t input)
{
	return with_lock(s, input, change_cookie);
}

int lock_class_get_info(struct step *s, bytes_t input)
{
	return with_lock(s, input, describe);
}

int lock_class_assert_locked(struct step *s, bytes_t input)
{
	return with_lock(s, input, assert_held);
}

int lock_class_list_locks(struct step *s, bytes_t input UNUSED)
{
	bytes_t prefix = bytes_of_string(XATTR_PREFIX);
	struct builder *out = &s->state->built;
	size_t whole = pack_struct_begin(out);
	uint32_t count = 0;

	FOR_EACH(xattr, s->execution->before.xattrs)
		count += bytes_starts_with(xattr->key, prefix);
	pack_number(out, count, 4);
	FOR_EACH(xattr, s->execution->before.xattrs)
		if (bytes_starts_with(xattr->key, prefix))
			pack_string(out, bytes_of(xattr->key.data + prefix.length,
						  xattr->key.length - prefix.length));
	pack_struct_end(out, whole);
	return 0;
}
