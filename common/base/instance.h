/* A client's instance as text. Programs written for librados know a client by name or address. */
#pragma once

#include "common/base/util.h"

#define INSTANCE_NAME_FORMAT "client.%" PRIu64
#define INSTANCE_ADDRESS_FORMAT "0.0.0.0:0/%" PRIu64

enum {
	INSTANCE_TEXT_SIZE = 32
};

/* Takes "client.N", or "ADDRESS/N" with any address. Returns 0 if it is neither. */
uint64_t instance_parse(const char *text);
