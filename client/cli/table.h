/* The tool's tables of commands and flags, which are in main.c. */
#pragma once

#include "client/cli/command.h"

typedef unsigned __int128 flag_set;
_Static_assert(FLAG_COUNT <= 8 * sizeof(flag_set), "a set has a bit for each flag");
#define FLAG_BIT(flag) ((flag_set)1 << (flag))
#define TAKES(name) FLAG_BIT(FLAG_##name)

/* Each includes those before it. */
enum needs {
	NEEDS_NOTHING,
	NEEDS_CONF,
	NEEDS_CLUSTER,
	NEEDS_POOL /* named by the first operand */
};

struct command {
	const char *words;
	const char *operands; /* [X] may be left out, and X... repeated */
	command_fn *run;
	enum needs needs;
	flag_set flags;
	const char *summary;
};

struct flag_row {
	const char *name;
	char letter;
	const char *argument, *description;
};

extern const struct command commands[]; /* the last has no words */
extern const struct flag_row flag_rows[FLAG_COUNT];

/* Its own, and those that every command of its kind takes. */
flag_set flags_of(const struct command *command);
