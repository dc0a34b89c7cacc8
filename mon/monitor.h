/* A monitor, as its process or the simulator runs it. */
#pragma once

#include "common/io/daemon.h"
#include "common/msg/messenger.h"

struct monitor;

/*
 * Its id is a letter. `keys` holds `mon.` and, to found a cluster, the named keys that it starts
 * with. mkfs restores `backup`, unless its data is NULL. It is ready once it listens, or with a
 * new store once it votes.
 */
int monitor_start(const struct daemon_setup *setup, const struct named_key *keys, int key_count,
		  bytes_t backup, const struct handshake_ops *handshake, struct monitor **started,
		  struct error *error);
void monitor_stop(struct monitor *monitor);
void monitor_destroy(struct monitor *monitor);
