#include "common/base/util.h"

#include "common/base/log.h"

void invariant_failed(const char *file, int line, const char *text)
{
	log_error("invariant broken at %s:%d: %s", basename(file), line, text);
	abort();
}

void out_of_memory(void)
{
	log_error("out of memory");
	abort();
}

void *list_make_room(void *items, size_t count, size_t item_size)
{
	enum {
		FIRST_CAPACITY = 4
	};
	bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;

	if (items && !full)
		return items;
	return must(reallocarray(items, MAX(2 * count, (size_t)FIRST_CAPACITY), item_size));
}
