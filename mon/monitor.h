/* A monitor, as its process or the simulator runs it. */
#pragma once

#include "common/io/daemon.h"
#include "common/msg/messenger.h"

struct monitor;

/*
 * Its id is a letter, which gives its place in `mon_host`. `keys` holds `mon.` and, for mkfs, the
 * named keys that the cluster starts with. It is ready once it listens.
 */
int monitor_start(const struct daemon_setup *setup, const struct named_key *keys, int key_count,
		  const struct handshake_ops *handshake, struct monitor **started,
		  struct error *error);
void monitor_stop(struct monitor *monitor);
void monitor_destroy(struct monitor *monitor);
