/*
 * What a fuzz target defines, and what it may use. An input is an encoded list, so that mutations
 * can keep its shape and reach the code behind the decoder.
 */
#pragma once

#include "common/base/codec.h"

extern const struct codec *const fuzz_input_codec;
/* A finding is a crash, a leak, a hang or a broken INVARIANT. */
void fuzz_run(const void *input);
/* Calls fuzz_add_seed for each input to start from. */
void fuzz_make_seeds(void);

void fuzz_add_seed(const void *input);
/* The encoding is on the heap. */
bytes_t fuzz_encode(const struct codec *codec, const void *value);
/* Zeros, with one item in each list, so that every field is there to be changed. */
void *fuzz_full_value(const struct codec *codec, struct arena *arena);

/* libFuzzer's interface. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t room, unsigned seed);
