/* An operation as the program gave it: steps, their data, and where their results go. */
#pragma once

#include "client/request.h"

/* The pairs behind both kinds of iterator, each key and value followed by a NUL. */
struct pair_iterator {
	pair_list_t pairs; /* one allocation */
	uint32_t next;
};

/* Replaces what it holds. Returns 0 or -ENOMEM. */
int pair_iterator_fill(struct pair_iterator *iterator, pair_list_t pairs);

/* Any of these may be NULL. */
struct step_output {
	int *result;
	char *buffer; /* for a read, or a step that gives one value */
	size_t room;
	char **new_buffer; /* in its place: is made on success, for free() */
	size_t *length;
	uint64_t *size;
	time_t *mtime;
	struct pair_iterator *iterator;
	void **new_iterator; /* is made only on success */
	unsigned char *more;
};

#define STEP(name, ...) ((op_step_t){ .code = STEP_##name, __VA_ARGS__ })
#define OUTPUT(...) ((struct step_output){ __VA_ARGS__ })

enum result_style {
	RESULT_OF_STEP, /* a plain call: 0, or the length of what its one step gave */
	RESULT_OF_READ, /* the OSD's */
	RESULT_OF_WRITE /* 0 for any success */
};

struct operation {
	op_step_list_t steps;
	struct step_output *outputs; /* one for each step */
	struct chain data;
	enum result_style style;
	size_t bytes; /* counted against MAX_REQUEST_BYTES */
	int error;    /* why a step was refused, and so the whole is */
};

/* Counts input against the limit. False if it does not fit, or after any error. */
bool operation_take(struct operation *operation, const void *input, size_t length);
/* Checks the limits on what its steps name. */
int operation_check(const struct operation *operation);

/* A read of nothing asks for a byte, since to the OSD 0 means all, and any data is -ERANGE. */
op_step_t read_step(uint64_t offset, size_t length);

/* What a checksum step points to. */
struct checksum_arguments {
	uint64_t type_and_chunk_size[2], seed;
};

op_step_t checksum_step(struct checksum_arguments *arguments, unsigned type, const char *seed,
			size_t seed_length, uint64_t offset, size_t length, size_t chunk_size);
/* `call` is the method's name and its input. */
op_step_t method_step(bytes_t class, pair_t *call);

/* Writes the outputs, and returns the call's result. */
int operation_deliver(const struct operation *operation, const osd_op_reply_t *reply,
		      const struct chain *data);
