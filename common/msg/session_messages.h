/* What the two ends of a session between OSDs say to each other. Their owners never see these. */
#pragma once

#include "common/base/ids.h"

/*
 * The first message each way on a connection. A nonce names one end's memory of its sessions, and
 * `to_nonce` is 0 until it is known. `serial` counts the sender's hellos in this session.
 */
#define SESSION_HELLO_FIELDS(F, T) \
	F(T, incarnation, from)    \
	F(T, incarnation, to)      \
	F(T, uint64, from_nonce)   \
	F(T, uint64, to_nonce)     \
	F(T, uint64, serial)
CODEC_STRUCT(session_hello, SESSION_HELLO_FIELDS);

/* In place of a hello. It comes back with its data, which shows that the path takes full packets.
 */
#define LINK_PROBE_FIELDS(F, T) F(T, uint8, lane)
CODEC_STRUCT(link_probe, LINK_PROBE_FIELDS);

#define SESSION_MESSAGES(X)             \
	X(SESSION_HELLO, session_hello) \
	X(LINK_PROBE, link_probe)
