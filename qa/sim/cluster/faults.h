/* What can be done to a cluster. Scenarios and timelines spell these alike. */
#pragma once

#include "qa/sim/cluster/cluster.h"

/* X(constant, word, operands): N is a set of nodes, T a time and # a number. */
#define FAULTS(X)                               \
	X(START, "start", "N")                  \
	X(STOP, "stop", "N")                    \
	X(KILL, "kill", "N")                    \
	X(POWER_OFF, "power_off", "N")          \
	X(WIPE, "wipe", "N")                    \
	X(PAUSE, "pause", "N")                  \
	X(RESUME, "resume", "N")                \
	X(FREEZE, "freeze", "N")                \
	X(THAW, "thaw", "N")                    \
	X(CLOCK_RATE, "clock_rate", "N#")       \
	X(JUMP_CLOCK, "jump_wall_clock", "NT")  \
	X(LOSE_RENEWAL, "lose_renewal", "NN")   \
	X(HANG_DISK, "hang_disk", "N")          \
	X(SLOW_DISK, "slow_disk", "NT")         \
	X(FAIL_DISK, "fail_disk", "N")          \
	X(FAIL_FLUSH, "fail_flush", "N")        \
	X(LEAVE_FREE, "leave_free", "N#")       \
	X(FILL_DISK, "fill_disk", "N")          \
	X(EXHAUST_DISK, "exhaust_disk", "N")    \
	X(MEND_DISK, "mend_disk", "N")          \
	X(DECAY_DISK, "decay_disk", "N#")       \
	X(CUT, "cut", "NN")                     \
	X(CUT_ONE_WAY, "cut_one_way", "NN")     \
	X(REFUSE, "refuse", "NN")               \
	X(SMALL_ONLY, "small_only", "NN")       \
	X(HOLD_CONTROL, "hold_control", "NN")   \
	X(HOLD_DATA, "hold_data", "NN")         \
	X(HOLD_RECOVERY, "hold_recovery", "NN") \
	X(DELAY, "delay", "NNT")                \
	X(RESET, "reset", "NN")                 \
	X(MEND, "mend", "NN")                   \
	X(MARK_DOWN, "mark_down", "N")          \
	X(MARK_OUT, "mark_out", "N")            \
	X(MARK_IN, "mark_in", "N")              \
	X(MARK_LOST, "mark_lost", "N")          \
	X(DRAIN, "drain", "N")                  \
	X(REWEIGHT, "reweight", "N#")           \
	X(BALANCE, "balance", "")               \
	X(SET_QUEUES, "set_queues", "#")        \
	X(SPLIT, "split_to", "#")               \
	X(SET_SIZE, "set_size", "#")            \
	X(SET_MIN_SIZE, "set_min_size", "#")

enum fault_kind {
#define X(constant, ...) FAULT_##constant,
	FAULTS(X)
#undef X
	FAULT_KINDS
};

extern const struct fault_syntax {
	const char *word, *operands;
} fault_syntax[FAULT_KINDS];

struct fault {
	enum fault_kind kind;
	node_set nodes, others; /* a link fault is between their machines, or from `nodes` */
	int64_t amount;
};

void fault_apply(struct cluster *cluster, struct fault fault);
/* Ends every fault, and starts whatever does not run. Changes to the map stay. */
void faults_heal(struct cluster *cluster);
