/* Where a process first looks for monitors. These block, so they are not for a daemon's logic. */
#pragma once

#include "common/base/addr.h"
#include "common/base/ids.h"
#include "common/base/options.h"

enum {
	MON_HOST_TEXT_SIZE = MAX_MONS * ADDR_TEXT_SIZE + 1
};

/* Those in `mon_host_file`, then those in `mon_host` while there is room. Returns their number. */
int mon_host_read(const struct options *options, addr_t addrs[MAX_MONS], struct error *error);
char *mon_host_format(addr_list_t addrs, char text[MON_HOST_TEXT_SIZE]);
