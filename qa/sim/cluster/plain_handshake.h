/*
 * Stands in for TLS, whose handshakes would take most of a run's time. Keys travel in the clear.
 * A connection starts with its hello, so the network can tell its lane.
 */
#pragma once

#include "common/msg/handshake.h"

extern const struct handshake_ops plain_handshake;
