#include "common/msg/methods.h"

enum {
	ENTITY_CLIENT = 8,
	ADDRESS_MARKER = 1,
	ADDRESS_OF_ANY_PROTOCOL = 3,
	LEAST_LOCKER_BYTES = 32
};

static const struct {
	const char *class, *name;
	bool writes;
} methods[] = {
#define X(class, method, writes) { #class, #method, writes },
	METHODS(X)
#undef X
};

int method_find(bytes_t class, bytes_t method)
{
	int err = -EPERM;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (!bytes_equal(class, bytes_of_string(methods[i].class)))
			continue;
		if (bytes_equal(method, bytes_of_string(methods[i].name)))
			return (int)i;
		err = -EOPNOTSUPP;
	}
	return err;
}

bool method_writes(int place)
{
	return place >= 0 && methods[place].writes;
}

void pack_client_name(struct builder *out, uint64_t instance)
{
	pack_number(out, ENTITY_CLIENT, 1);
	pack_number(out, instance, 8);
}

uint64_t unpack_client_name(struct unpacker *in)
{
	unpack_number(in, 1);
	return unpack_number(in, 8);
}

void pack_time(struct builder *out, uint64_t ns)
{
	pack_number(out, MIN(ns / SECONDS(1), UINT32_MAX), 4);
	pack_number(out, ns % SECONDS(1), 4);
}

uint64_t unpack_time(struct unpacker *in)
{
	uint64_t seconds = unpack_number(in, 4);

	return SECONDS(seconds) + unpack_number(in, 4);
}

/* The format has a place for the holder's address. A client here is known by its instance alone. */
static void pack_no_address(struct builder *out)
{
	pack_number(out, ADDRESS_MARKER, 1);

	size_t address = pack_struct_begin(out);

	pack_number(out, ADDRESS_OF_ANY_PROTOCOL, 4);
	pack_number(out, 0, 4);
	pack_string(out, (bytes_t){ 0 });
	pack_struct_end(out, address);
}

static void skip_address(struct unpacker *in)
{
	enum {
		REST_OF_OLD_ADDRESS_BYTES = 135
	};

	if (unpack_number(in, 1) == ADDRESS_MARKER)
		unpack_struct(in);
	else
		unpack_bytes(in, REST_OF_OLD_ADDRESS_BYTES);
}

static void pack_locker(struct builder *out, const struct locker *locker)
{
	size_t part = pack_struct_begin(out);

	pack_client_name(out, locker->instance);
	pack_string(out, locker->cookie);
	pack_struct_end(out, part);
	part = pack_struct_begin(out);
	pack_time(out, locker->expires_ns);
	pack_no_address(out);
	pack_string(out, locker->description);
	pack_struct_end(out, part);
}

static void unpack_locker(struct unpacker *in, struct locker *locker)
{
	struct unpacker id = unpack_struct(in), details = unpack_struct(in);

	locker->instance = unpack_client_name(&id);
	locker->cookie = unpack_string(&id);
	locker->expires_ns = unpack_time(&details);
	skip_address(&details);
	locker->description = unpack_string(&details);
	in->failed |= id.failed || details.failed;
}

void lock_info_pack(struct builder *out, const struct lock_info *lock)
{
	size_t whole = pack_struct_begin(out);

	pack_number(out, lock->lockers.count, 4);
	FOR_EACH(locker, lock->lockers)
		pack_locker(out, locker);
	pack_number(out, lock->type, 1);
	pack_string(out, lock->tag);
	pack_struct_end(out, whole);
}

int lock_info_unpack(bytes_t packed, struct lock_info *lock)
{
	struct unpacker in = unpack_struct(&(struct unpacker){ .rest = packed });
	uint32_t count = unpack_number(&in, 4);

	*lock = (struct lock_info){ 0 };
	if (count > packed.length / LEAST_LOCKER_BYTES)
		return -EIO;
	lock->lockers.items = calloc(count + 1, sizeof(struct locker));
	if (!lock->lockers.items)
		return -ENOMEM;
	lock->lockers.count = count;
	FOR_EACH(locker, lock->lockers)
		unpack_locker(&in, locker);
	lock->type = unpack_number(&in, 1);
	lock->tag = unpack_string(&in);
	return in.failed && packed.length ? -EIO : 0;
}
