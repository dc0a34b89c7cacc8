/* A connection to the cluster of $TENURE_CONF. Each test is a process with its own namespace. */
#pragma once

#include <errno.h>
#include <rados/librados.h>
#include <stdbool.h>
#include <stdio.h>

#include "qa/unit/unit.h"

#if defined(WITH_CEPH_HEADER) == defined(TENURE_LIBRADOS_H)
#error "the wrong rados/librados.h was found"
#endif

#define OK(call) ck_assert_int_eq(call, 0)
#define FAILS(call, error) ck_assert_int_eq(call, -(error))

enum {
	MIB = 1 << 20
};

static rados_t cluster;
static rados_ioctx_t io;
static char own_name[32];

static inline void configure(void)
{
	snprintf(own_name, sizeof(own_name), "test-%d", getpid());
	OK(rados_create(&cluster, NULL));
	OK(rados_conf_read_file(cluster, NULL));
}

static inline void begin(void)
{
	configure();
	OK(rados_connect(cluster));
	OK(rados_ioctx_create(cluster, "data", &io));
	rados_ioctx_set_namespace(io, own_name);
}

static inline void end(void)
{
	rados_ioctx_destroy(io);
	rados_shutdown(cluster);
}

/* The JSON is in two parts, around the pool's name. */
static inline void command_on_own_pool(const char *before, const char *after)
{
	const char *parts[] = { before, ", \"pool\": \"", own_name, "\", ", after };

	OK(rados_mon_command(cluster, parts, 5, NULL, 0, NULL, NULL, NULL, NULL));
}

/* Moves `io` to a new pool that needs more copies than there are OSDs, and so answers nothing. */
static inline void enter_stalled_pool(void)
{
	command_on_own_pool("{\"prefix\": \"osd pool create\"", "\"pg_num\": 1, \"size\": 8}");
	rados_ioctx_destroy(io);
	OK(rados_ioctx_create(cluster, own_name, &io));
}

static inline void end_the_stall(void)
{
	command_on_own_pool("{\"prefix\": \"osd pool set\"", "\"var\": \"size\", \"val\": \"3\"}");
}

static inline void assert_holds(const char *object, const char *text)
{
	char buffer[256] = { 0 };

	ck_assert_int_eq(rados_read(io, object, buffer, sizeof(buffer) - 1, 0), strlen(text));
	ck_assert_str_eq(buffer, text);
}

static inline rados_completion_t completion_with(rados_callback_t callback, void *argument)
{
	rados_completion_t completion;

	OK(rados_aio_create_completion2(argument, callback, &completion));
	return completion;
}

/* Waits for it, releases it and returns its result. */
static inline int outcome(rados_completion_t completion)
{
	OK(rados_aio_wait_for_complete_and_cb(completion));

	int result = rados_aio_get_return_value(completion);

	rados_aio_release(completion);
	return result;
}
