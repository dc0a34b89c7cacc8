/* Advisory locks, as calls of the lock class. */
#include <stdio.h>

#include "client/api/call.h"
#include "common/base/instance.h"
#include "common/msg/methods.h"

/* Every method's input is a struct that begins with the lock's name. */
struct input {
	struct builder bytes;
	size_t begun;
};

static struct input begin_input(const char *name)
{
	struct input input = { 0 };

	input.begun = pack_struct_begin(&input.bytes);
	pack_string(&input.bytes, bytes_of_string(name));
	return input;
}

/* Frees the input. */
static int call_lock_class(struct destination to, const char *method, struct input *input,
			   struct step_output output)
{
	struct builder *bytes = &input->bytes;

	pack_struct_end(bytes, input->begun);

	int result = bytes->failed ? -ENOMEM
				   : call_method(to, "lock", method, (const char *)bytes->data,
						 bytes->length, output);

	builder_free(bytes);
	return result;
}

static int take_lock(struct destination to, const char *name, enum lock_type type,
		     const char *cookie, const char *tag, const char *description,
		     const struct timeval *duration, uint8_t flags)
{
	struct timeval length = duration ? *duration : (struct timeval){ 0 };

	if (length.tv_sec < 0 || length.tv_usec < 0)
		return -EINVAL;

	struct input input = begin_input(name);

	pack_number(&input.bytes, type, 1);
	pack_string(&input.bytes, bytes_of_string(cookie));
	pack_string(&input.bytes, bytes_of_string(tag));
	pack_string(&input.bytes, bytes_of_string(description));
	pack_time(&input.bytes, SECONDS(MIN(length.tv_sec, UINT32_MAX)) +
					MICROSECONDS(MIN(length.tv_usec, UINT32_MAX)));
	pack_number(&input.bytes, flags, 1);
	return call_lock_class(to, "lock", &input, OUTPUT(0));
}

int rados_lock_exclusive(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
			 const char *description, struct timeval *duration, uint8_t flags)
{
	return take_lock(SYNC, name, LOCK_TYPE_EXCLUSIVE, cookie, "", description, duration, flags);
}

int rados_lock_shared(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
		      const char *tag, const char *description, struct timeval *duration,
		      uint8_t flags)
{
	return take_lock(SYNC, name, LOCK_TYPE_SHARED, cookie, tag, description, duration, flags);
}

static int unlock(struct destination to, const char *name, const char *cookie)
{
	struct input input = begin_input(name);

	pack_string(&input.bytes, bytes_of_string(cookie));
	return call_lock_class(to, "unlock", &input, OUTPUT(0));
}

int rados_unlock(rados_ioctx_t io, const char *object, const char *name, const char *cookie)
{
	return unlock(SYNC, name, cookie);
}

int rados_aio_unlock(rados_ioctx_t io, const char *object, const char *name, const char *cookie,
		     rados_completion_t completion)
{
	return unlock(ASYNC, name, cookie);
}

int rados_break_lock(rados_ioctx_t io, const char *object, const char *name, const char *client,
		     const char *cookie)
{
	uint64_t instance = client ? instance_parse(client) : 0;

	if (!instance)
		return -EINVAL;

	struct input input = begin_input(name);

	pack_client_name(&input.bytes, instance);
	pack_string(&input.bytes, bytes_of_string(cookie));
	return call_lock_class(SYNC, "break_lock", &input, OUTPUT(0));
}

/* Strings, each with its NUL, in a caller's buffer. It counts those that do not fit too. */
struct text_list {
	char *buffer;
	size_t *length; /* the room, until the end */
	size_t used;
};

static void add_text(struct text_list *list, bytes_t text)
{
	if (list->used + text.length < *list->length)
		copy_text(text, list->buffer + list->used, text.length + 1);
	list->used += text.length + 1;
}

static bool end_list(struct text_list *list)
{
	bool fits = list->used <= *list->length;

	*list->length = list->used;
	return fits;
}

enum {
	TAG,
	CLIENTS,
	COOKIES,
	ADDRESSES,
	LISTS
};

static ssize_t list_lockers(const struct lock_info *lock, struct text_list lists[LISTS])
{
	char text[INSTANCE_TEXT_SIZE];
	bool fits = true;

	add_text(&lists[TAG], lock->tag);
	FOR_EACH(locker, lock->lockers) {
		snprintf(text, sizeof(text), INSTANCE_NAME_FORMAT, locker->instance);
		add_text(&lists[CLIENTS], bytes_of_string(text));
		add_text(&lists[COOKIES], locker->cookie);
		snprintf(text, sizeof(text), INSTANCE_ADDRESS_FORMAT, locker->instance);
		add_text(&lists[ADDRESSES], bytes_of_string(text));
	}
	for (int i = 0; i < LISTS; i++)
		fits &= end_list(&lists[i]);
	return fits ? (ssize_t)lock->lockers.count : -ERANGE;
}

ssize_t rados_list_lockers(rados_ioctx_t io, const char *object, const char *name, int *exclusive,
			   char *tag, size_t *tag_length, char *clients, size_t *clients_length,
			   char *cookies, size_t *cookies_length, char *addresses,
			   size_t *addresses_length)
{
	struct text_list lists[LISTS] = { { tag, tag_length, 0 },
					  { clients, clients_length, 0 },
					  { cookies, cookies_length, 0 },
					  { addresses, addresses_length, 0 } };
	struct input input = begin_input(name);
	struct lock_info lock = { 0 };
	char *packed = NULL;
	ssize_t result = call_lock_class(SYNC, "get_info", &input, OUTPUT(.new_buffer = &packed));

	if (result >= 0)
		result = lock_info_unpack(bytes_of(packed, result), &lock);
	if (result >= 0)
		result = list_lockers(&lock, lists);
	if (result >= 0 && exclusive)
		*exclusive = lock.type == LOCK_TYPE_EXCLUSIVE;
	free(lock.lockers.items);
	free(packed);
	return result;
}
