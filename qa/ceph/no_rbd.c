/*
 * Stands in for librbd.so.1. Debian's fio links it, and the real one needs Ceph's C++ API, which
 * would keep fio from starting. The rados engine calls none of these.
 */
#include <errno.h>

#define REFUSE(name)                                                 \
	__attribute__((visibility("default"))) int rbd_##name(void); \
	int rbd_##name(void)                                         \
	{                                                            \
		return -EOPNOTSUPP;                                  \
	}

REFUSE(aio_create_completion)
REFUSE(aio_discard)
REFUSE(aio_flush)
REFUSE(aio_get_arg)
REFUSE(aio_get_return_value)
REFUSE(aio_read)
REFUSE(aio_release)
REFUSE(aio_write)
REFUSE(close)
REFUSE(flush)
REFUSE(invalidate_cache)
REFUSE(open)
REFUSE(poll_io_events)
REFUSE(set_image_notification)
REFUSE(stat)
