#include "qa/sim/cluster/memory.h"

#include "common/msg/connection.h"
#include "osd/daemon.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"

/* Peering's messages, and replies without data, are not weighed before they are sent. */
enum {
	UNWEIGHED_BYTES = 128 << 10
};

static uint64_t credit_out(const struct node *node, enum traffic traffic)
{
	uint64_t used = 0;

	for (int bracket = 0; bracket < BRACKETS; bracket++)
		used += node->osd->messenger->pool.shares[traffic][bracket].used;
	return used;
}

static void check_bound(const struct node *node, const char *what, uint64_t bytes, uint64_t most)
{
	if (bytes > most)
		fail("I12", "%s holds %" PRIu64 " bytes %s, which is over %" PRIu64, node->name,
		     bytes, what, most);
}

/* A budget is looked at before a message is taken, so each may be passed by one. */
void memory_check(const struct node *node)
{
	const struct pg_service *service = &node->osd->service;
	uint64_t memory = node->options.osd_memory_target;
	uint64_t request = workload_largest_request(node->cluster);
	uint64_t read = workload_largest_read(node->cluster);
	uint64_t for_requests = memory / 8 + 2 * request, credit = 0;
	const struct client *client;

	LIST_FOREACH(client, &service->clients, link) {
		for_requests += client->requests ? MIN(request, 2 * (uint64_t)SHORT_BYTES) : 0;
		if (client->connection)
			check_bound(node, "of replies", connection_backlog(client->connection),
				    memory / 16 + memory / 8 + read + UNWEIGHED_BYTES);
	}
	for (int traffic = 0; traffic < TRAFFICS; traffic++)
		credit += credit_out(node, traffic);
	check_bound(node, "of requests", service->request_bytes, for_requests);
	check_bound(node, "for reads", service->pinned_bytes, memory / 8 + read);
	check_bound(node, "until a map comes", node->osd->held_bytes, credit);
	check_bound(node, "for replication", credit_out(node, TRAFFIC_REPLICATION),
		    memory / 8 + 2 * request + UNWEIGHED_BYTES);
	for (osd_id_t peer = 0; peer < (osd_id_t)node->cluster->plan.osds; peer++)
		check_bound(node, "for resending", peers_log_bytes(service->peers, peer, LANE_DATA),
			    memory / 8 + request + UNWEIGHED_BYTES);
}

uint64_t memory_for_clients(const struct node *node)
{
	return node->process ? credit_out(node, TRAFFIC_CLIENT) + node->osd->messenger->reply_bytes
			     : 0;
}

uint64_t memory_for_peers(const struct node *node)
{
	return credit_out(node, TRAFFIC_REPLICATION) + credit_out(node, TRAFFIC_RECOVERY);
}
