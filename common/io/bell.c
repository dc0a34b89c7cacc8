#include "common/io/bell.h"

#include <sys/eventfd.h>

#include "common/io/loop_internal.h"

struct bell {
	struct watch watch;
	void (*rang)(void *owner);
};

/* Each write is an edge, so the counter need never be read. */
static void hear(struct io_socket *socket, unsigned events)
{
	if (events & IO_READABLE)
		container_of(socket, struct bell, watch.socket)->rang(socket->owner);
}

int bell_create(struct io *io, void (*rang)(void *owner), void *owner, struct bell **created)
{
	struct watch *watch;
	int err = loop_watch(loop_of(io), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			     sizeof(struct bell), &watch);

	if (err)
		return err;
	watch->socket.ready = hear;
	watch->socket.owner = owner;
	*created = container_of(watch, struct bell, watch);
	(*created)->rang = rang;
	return 0;
}

void bell_ring(struct bell *bell)
{
	eventfd_write(bell->watch.fd, 1);
}

void bell_destroy(struct bell *bell)
{
	loop_unwatch(&bell->watch);
}
