/* The table of messages. A type's number is its group's base plus its place, so append only. */
#pragma once

#include "common/msg/client_messages.h"
#include "common/msg/gauge_messages.h"
#include "common/msg/mon_messages.h"
#include "common/msg/peer_messages.h"
#include "common/msg/raft_messages.h"
#include "common/msg/sched_messages.h"
#include "common/msg/session_messages.h"
#include "common/msg/tree_messages.h"

/* clang-format off */
enum message_type {
#define X(constant, type) MSG_##constant,
	MSG_GROUP_SESSION = 0x10, SESSION_MESSAGES(X)
	MSG_GROUP_GAUGE = 0x18, GAUGE_MESSAGES(X)
	MSG_GROUP_CLIENT = 0x20, CLIENT_MESSAGES(X)
	MSG_GROUP_MON = 0x40, MON_MESSAGES(X)
	MSG_GROUP_RAFT = 0x60, RAFT_MESSAGES(X)
	MSG_GROUP_SCHED = 0x70, SCHED_MESSAGES(X)
	MSG_GROUP_TREE = 0x78, TREE_MESSAGES(X)
	MSG_GROUP_PEER = 0x80, PEER_MESSAGES(X)
#undef X
	MSG_TYPES
};
/* clang-format on */

#define MESSAGES(X)         \
	SESSION_MESSAGES(X) \
	GAUGE_MESSAGES(X)   \
	TREE_MESSAGES(X)    \
	CLIENT_MESSAGES(X) MON_MESSAGES(X) RAFT_MESSAGES(X) SCHED_MESSAGES(X) PEER_MESSAGES(X)

/* Both give NULL for a number that is no message. */
const struct codec *message_codec(unsigned type);
const char *message_name(unsigned type);
/* Where in a block of its object a message's data would begin, if the body tells; or else 0. */
uint32_t message_block_offset(enum message_type type, const void *body);
