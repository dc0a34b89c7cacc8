#include "osd/ops/watchers.h"

#include "osd/ops/step.h"

#define DEFAULT_TIMEOUT_NS SECONDS(30)
#define LEAST_TIMEOUT_NS SECONDS(1)
#define MOST_TIMEOUT_NS SECONDS(UINT32_MAX)

/*
 * A record is packed 64-bit numbers: the version that wrote it, the version that programs see for
 * as long as that is the object's, and then the members of each watcher.
 */
enum {
	HEADER_BYTES = 2 * 8
};

bytes_t watchers_record_name(void)
{
	static const char name[] = "\0watchers";

	return bytes_of(name, sizeof(name) - 1);
}

int watcher_compare(const watcher_t *a, const watcher_t *b)
{
	if (a->instance != b->instance)
		return a->instance < b->instance ? -1 : 1;
	return (a->cookie > b->cookie) - (a->cookie < b->cookie);
}

bytes_t watchers_record(pair_list_t xattrs)
{
	FOR_EACH(xattr, xattrs) {
		int order = bytes_compare(xattr->key, watchers_record_name());

		if (order >= 0)
			return order ? (bytes_t){ 0 } : xattr->value;
	}
	return (bytes_t){ 0 };
}

watcher_list_t watchers_of(bytes_t record)
{
	struct unpacker in = { .rest = record };
	watcher_list_t watchers = { 0 };

	unpack_bytes(&in, HEADER_BYTES);
	while (!in.failed && in.rest.length) {
		watcher_t watcher = { .instance = unpack_number(&in, 8) };

		watcher.cookie = unpack_number(&in, 8);
		watcher.timeout_ns = unpack_number(&in, 8);
		APPEND(watchers, watcher);
	}
	return watchers;
}

uint64_t watchers_visible_version(const struct store_object *object)
{
	struct unpacker in = { .rest = watchers_record(object->xattrs) };

	if (in.rest.length && unpack_number(&in, 8) == object->version.counter)
		return unpack_number(&in, 8);
	return object->version.counter;
}

static void pack_watcher(struct builder *out, const watcher_t *watcher)
{
	pack_number(out, watcher->instance, 8);
	pack_number(out, watcher->cookie, 8);
	pack_number(out, watcher->timeout_ns, 8);
}

/* Writes the record with `changed` in its place; or without it, if it has no timeout. */
static int rewrite(struct step *s, watcher_t changed)
{
	const struct execution *execution = s->execution;
	watcher_list_t old = watchers_of(watchers_record(execution->before.xattrs));
	struct builder *out = &s->state->built;
	bool known = false;

	pack_number(out, execution->next_counter, 8);
	pack_number(out, execution->reply.version, 8);
	FOR_EACH(watcher, old) {
		known |= watcher_compare(watcher, &changed) == 0;
		if (watcher_compare(watcher, &changed) < 0)
			pack_watcher(out, watcher);
	}
	if (changed.timeout_ns)
		pack_watcher(out, &changed);
	FOR_EACH(watcher, old)
		if (watcher_compare(watcher, &changed) > 0)
			pack_watcher(out, watcher);
	free(old.items);
	if (out->failed)
		out_of_memory();
	if (!known && !changed.timeout_ns)
		return 0;
	if (!known && old.count >= MAX_WATCHERS)
		return -EUSERS;
	return step_set_xattr(s, watchers_record_name(), builder_bytes(out));
}

int watchers_add(struct step *s)
{
	uint64_t timeout_ns = s->op->length ? s->op->length : DEFAULT_TIMEOUT_NS;

	return rewrite(s, (watcher_t){ s->execution->client, s->op->offset,
				       MIN(MAX(timeout_ns, LEAST_TIMEOUT_NS), MOST_TIMEOUT_NS) });
}

/* Only the OSD itself can name another's watch. */
int watchers_remove(struct step *s)
{
	uint64_t client = s->execution->client;

	return rewrite(s, (watcher_t){ client ? client : s->op->length, s->op->offset, 0 });
}
