#include "client/api/spares.h"

#define EXPIRY_NS MILLISECONDS(500)

static bool is_worth_keeping(size_t bytes)
{
	return bytes >= KIB(128) && bytes <= MIB(16);
}

static struct buf *take(struct spares *spares, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(spares->slots) && is_worth_keeping(length); i++) {
		struct buf *buf = atomic_exchange(&spares->slots[i], NULL);

		if (buf && buf->capacity >= length && buf->capacity / 2 <= length)
			return buf;
		buf_unref(buf);
	}
	return NULL;
}

int spares_append_copy(struct spares *spares, struct chain *chain, bytes_t data)
{
	struct buf *buf = take(spares, data.length);

	if (!buf)
		return chain_append_copy(chain, data.data, data.length);
	bytes_copy(buf->data, data);

	int err = chain_append(chain, (struct slice){ buf, buf->data, data.length });

	buf_unref(buf);
	return err;
}

static void empty(struct spares *spares)
{
	for (size_t i = 0; i < ARRAY_SIZE(spares->slots); i++)
		buf_unref(atomic_exchange(&spares->slots[i], NULL));
}

static void expire(struct io_timer *timer)
{
	empty(container_of(timer, struct spares, expiry));
}

void spares_keep(struct spares *spares, struct io *io, struct chain *chain)
{
	struct buf *buf = chain_slices(chain)->buf;

	if (!chain->count || !buf || !is_worth_keeping(buf->capacity) || buf->refs != 1) {
		chain_clear(chain);
		return;
	}
	buf_ref(buf);
	chain_clear(chain);
	for (size_t i = 0; i < ARRAY_SIZE(spares->slots) && buf; i++)
		buf = atomic_exchange(&spares->slots[i], buf);
	buf_unref(buf);
	spares->expiry.fire = expire;
	io_timer_start(io, &spares->expiry, EXPIRY_NS);
}

void spares_free(struct spares *spares, struct io *io)
{
	io_timer_stop(io, &spares->expiry);
	empty(spares);
}
