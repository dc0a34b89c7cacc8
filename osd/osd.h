/* An OSD, as its process or the simulator runs it. */
#pragma once

#include "common/io/daemon.h"
#include "common/msg/messenger.h"

struct osd;

/* Opens the store, listens, and sets out to boot. It is ready once a map shows it up. */
int osd_start(const struct daemon_setup *setup, const struct named_key *key,
	      const struct handshake_ops *handshake, struct osd **started, struct error *error);
/* The planned stop: serves nothing more, has itself marked down and dead, and exits. */
void osd_stop(struct osd *osd);
void osd_destroy(struct osd *osd);
