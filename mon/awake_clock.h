/*
 * Counts only the time in which this process ran. Its owner reads it every `tick_ns`, so a longer
 * gap is a stall of its own, which must not pass for the silence of others.
 */
#pragma once

#include "common/io/io.h"

struct awake_clock {
	struct io *io;
	uint64_t tick_ns, read_ns, awake_ns;
};

static inline uint64_t awake_now(struct awake_clock *clock)
{
	uint64_t now_ns = io_now(clock->io);

	clock->awake_ns += MIN(now_ns - clock->read_ns, 2 * clock->tick_ns);
	clock->read_ns = now_ns;
	return clock->awake_ns;
}
