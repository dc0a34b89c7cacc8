/* Between the parts of the scenario language: its reader, its statements and its conditions. */
#pragma once

#include "qa/sim/cluster/faults.h"
#include "qa/sim/cluster/scenario.h"

enum {
	MAX_WORDS = 12
};

struct line {
	unsigned number;
	char *text, *split; /* as written; and with a NUL after each of `words` */
	unsigned word_count;
	const char *words[MAX_WORDS];
};

struct scenario {
	const char *path;
	struct {
		struct line *items;
		size_t count;
	} lines;
};

/* A line with its operands read. */
struct statement {
	const struct line *line;
	const struct verb *verb; /* NULL for a fault */
	struct fault fault;	 /* holds the sets of nodes, and the time or number, of any line */
	unsigned object;
	const char *const *words; /* those that are left */
	unsigned word_count;

	uint64_t duration_ns;
	const struct condition *condition;
	bool negated;
};

struct alias {
	const char *name;
	node_set nodes;
};

/* A scenario as it runs. */
struct player {
	const struct scenario *scenario;
	struct sim *sim;
	struct cluster_plan plan;
	struct cluster *cluster; /* NULL before `boot` */
	size_t next_line, loop_start;
	uint64_t loops_left;
	struct {
		struct alias *items;
		size_t count;
	} aliases;
	struct {
		struct statement *items;
		size_t count;
	} standing; /* conditions that must hold after every turn */
	epoch_t marked_epoch;
	uint64_t marked_term;
};

/*
 * Operands are letters: N a set of nodes, T a time, # a number, O an object, W a word, * any more
 * words, D a duration, C a condition, and c a condition that asks nobody.
 */
struct verb {
	const char *word, *operands;
	void (*run)(struct player *player, const struct statement *statement);
	bool plans; /* it comes before `boot`, and all others after */
};

struct condition {
	const char *word, *operands;
	bool (*holds)(struct player *player, const struct statement *statement);
	bool asks; /* it sends a command, so time passes */
};

/* Each table ends with an empty row. */
extern const struct verb verbs[];
extern const struct condition conditions[];

_Noreturn void script_fail(const struct player *player, const struct line *line, const char *what);
/* The nodes that a word such as "osds,-osd.1" names. */
node_set script_nodes(struct player *player, const struct line *line, const char *word);
/* The term of the leading monitor, or 0. */
uint64_t leading_term(struct cluster *cluster);
