/* Ends the connections whose keys no longer count. */
#include "common/msg/connection.h"

void messenger_expel(struct messenger *messenger,
		     bool (*is_void)(void *owner, const identity_t *identity), void *owner)
{
	struct connection *connection;

	/* A handshake that has named its identity counts too. Failing takes none off the list. */
	LIST_FOREACH(connection, &messenger->connections, link)
		if (connection->identity && is_void(owner, connection->identity))
			connection_fail_errno(connection, -EKEYREVOKED, "go on");
}
