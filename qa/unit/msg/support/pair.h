/* A client and a server on two simulated machines, and the warnings that they log. */
#pragma once

#include "qa/unit/msg/support/node.h"

extern struct sim *sim;
extern struct node client, server;
extern unsigned warnings;
extern char last_warning[1024];

/* The round is both the seed and the mode. */
void pair_start(int round);
void pair_connect(int round);
void pair_stop(void);
