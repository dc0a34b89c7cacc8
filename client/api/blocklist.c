/* Fencing a client. The monitors' answer follows the map that does it. */
#include <stdio.h>

#include "client/api/command.h"
#include "common/base/instance.h"

int rados_getaddrs(rados_t cluster, char **address)
{
	uint64_t instance = rados_get_instance_id(cluster);

	if (!instance)
		return -ENOTCONN;
	return asprintf(address, INSTANCE_ADDRESS_FORMAT, instance) < 0 ? -ENOMEM : 0;
}

int rados_blocklist_add(rados_t cluster, char *address, uint32_t seconds)
{
	return run_json(cluster,
			json_pack("{ss ss ss sI}", "prefix", "osd blocklist", "blocklistop", "add",
				  "addr", address, "expire", (json_int_t)seconds),
			NULL);
}

int rados_blacklist_add(rados_t cluster, char *address, uint32_t seconds)
{
	return rados_blocklist_add(cluster, address, seconds);
}
