/* The text that lets a host join. Each function prints why it failed and returns an exit status. */
#pragma once

#include "client/cli/command.h"
#include "common/base/keyring.h"
#include "common/base/mon_host.h"

struct token {
	guid_t fsid;
	addr_t mons[MAX_MONS];
	uint32_t mon_count;
	struct named_key key;
};

/* From a file, or else from standard input, with a prompt if that is a terminal. */
int token_read(const char *path, struct token *token);
/* Opens the invocation's connection with it. */
int token_connect(struct invocation *call, const struct token *token);
