/* What OSDs pass on for the leading monitor and for each other. See common/map/tree.h. */
#pragma once

#include "common/base/ids.h"

/* An HMAC under the key of one OSD's session with the leader. No relay can make or alter one. */
CODEC_FIXED(tree_tag, 16);

#define TREE_RECIPIENT_FIELDS(F, T)                                    \
	F(T, osd_id, osd)                                              \
	F(T, flag, doubted) /* by a node above, so it heads nothing */ \
	F(T, tree_tag, tag)
CODEC_STRUCT(tree_recipient, TREE_RECIPIENT_FIELDS);

/* For the receiver, who is among the recipients, to take and to pass on to the others. */
#define TREE_MAPS_FIELDS(F, T)                              \
	F(T, uint64, serial) /* to acknowledge, unless 0 */ \
	F(T, uint8, hops)                                   \
	F(T, bytes, maps) /* an encoded mon_maps */         \
	F(T, tree_recipient_list, recipients)
CODEC_STRUCT(tree_maps, TREE_MAPS_FIELDS);

#define TREE_ACK_FIELDS(F, T) F(T, uint64, serial)
CODEC_STRUCT(tree_ack, TREE_ACK_FIELDS);

enum report_kind {
	REPORT_OSD,
	REPORT_NODE,
	REPORT_KINDS
};

/* The sequence rises within a kind. The tag is not needed on the author's own session. */
#define SEALED_REPORT_FIELDS(F, T) \
	F(T, osd_id, author)       \
	F(T, uint8, kind)          \
	F(T, uint64, sequence)     \
	F(T, bytes, body)          \
	F(T, tree_tag, tag)
CODEC_STRUCT(sealed_report, SEALED_REPORT_FIELDS);

#define TREE_REPORTS_FIELDS(F, T) F(T, sealed_report_list, reports)
CODEC_STRUCT(tree_reports, TREE_REPORTS_FIELDS);

#define TREE_MESSAGES(X)        \
	X(TREE_MAPS, tree_maps) \
	X(TREE_ACK, tree_ack)   \
	X(TREE_REPORTS, tree_reports)
