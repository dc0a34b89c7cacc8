/* Small things that every file needs. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX, roundup, howmany */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))

#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)
#define GIB(n) ((uint64_t)(n) << 30)
#define MICROSECONDS(n) (UINT64_C(1000) * (n))
#define MILLISECONDS(n) (UINT64_C(1000000) * (n))
#define SECONDS(n) (UINT64_C(1000000000) * (n))

/* Asserts our own logic, in every build. Never for bytes from a peer, a disk or a caller. */
#define INVARIANT(holds) \
	(__builtin_expect(!!(holds), 1) ? (void)0 : invariant_failed(__FILE__, __LINE__, #holds))
_Noreturn void invariant_failed(const char *file, int line, const char *text);

/* Daemons end when memory runs out. Code that the client library links returns -ENOMEM instead. */
_Noreturn void out_of_memory(void);
static inline void *must(void *allocated)
{
	if (!allocated)
		out_of_memory();
	return allocated;
}
#define NEW(type) ((type *)must(calloc(1, sizeof(type))))

/* A list is any struct with `items` and `count`. */
#define FOR_EACH(item, list)                                                            \
	for (__typeof__(&*(list).items) item = (list).items,                            \
					item##_end = item ? item + (list).count : NULL; \
	     item != item##_end; item++)

/*
 * Appends to a list that starts zeroed, grows only this way and is released by free(items). Its
 * capacity is implied by its count, so lowering the count is fine. For daemons only.
 */
#define APPEND(list, ...)                                                                         \
	do {                                                                                      \
		(list).items = list_make_room((list).items, (list).count, sizeof(*(list).items)); \
		(list).items[(list).count] = (__VA_ARGS__);                                       \
		(list).count++;                                                                   \
	} while (0)
void *list_make_room(void *items, size_t count, size_t item_size);

static inline void prefetch(const void *memory, size_t length)
{
	for (size_t line = 0; line < length; line += 64)
		__builtin_prefetch((const char *)memory + line);
}

/* Spreads the bits of a number. Part of the stored format: placement depends on it. */
static inline uint64_t mix64(uint64_t x)
{
	x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
	return x ^ x >> 31;
}
