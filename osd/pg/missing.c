#include "osd/pg/missing.h"

static int compare(const struct missing_item *a, const struct missing_item *b)
{
	return bytes_compare(a->missing.object, b->missing.object);
}

RB_GENERATE_INTERNAL(missing_tree, missing_item, node, compare, UNUSED static)

struct missing_item *missing_find(const struct missing_set *set, bytes_t object)
{
	struct missing_item wanted = { .missing.object = object };

	return RB_FIND(missing_tree, (struct missing_tree *)&set->tree, &wanted);
}

struct missing_item *missing_seek(const struct missing_set *set, bytes_t cursor)
{
	struct missing_item wanted = { .missing.object = cursor };

	return RB_NFIND(missing_tree, (struct missing_tree *)&set->tree, &wanted);
}

struct missing_item *missing_next(const struct missing_item *item)
{
	return RB_NEXT(missing_tree, NULL, (struct missing_item *)item);
}

void missing_set_unfound(struct missing_set *set, struct missing_item *item, bool unfound)
{
	set->unfound_count += unfound - item->unfound;
	item->unfound = unfound;
}

static void drop(struct missing_set *set, struct missing_item *item)
{
	missing_set_unfound(set, item, false);
	RB_REMOVE(missing_tree, &set->tree, item);
	set->count--;
	free(item);
}

struct missing_item *missing_need(struct missing_set *set, missing_t missing)
{
	struct missing_item *item = missing_find(set, missing.object);

	if (!item) {
		item = must(malloc(sizeof(*item) + missing.object.length));
		*item = (struct missing_item){ .missing.have = missing.have };
		item->missing.object = bytes_copy(item + 1, missing.object);
		RB_INSERT(missing_tree, &set->tree, item);
		set->count++;
	}
	item->missing.need = missing.need;
	missing_set_unfound(set, item, false);
	if (!missing.need.counter || !eversion_equal(missing.need, item->missing.have))
		return item;
	drop(set, item);
	return NULL;
}

bool missing_remove(struct missing_set *set, bytes_t object)
{
	struct missing_item *item = missing_find(set, object);

	if (item)
		drop(set, item);
	return item != NULL;
}

void missing_remove_from(struct missing_set *set, bytes_t cursor)
{
	for (struct missing_item *item = missing_seek(set, cursor), *next; item; item = next) {
		next = missing_next(item);
		drop(set, item);
	}
}

void missing_clear(struct missing_set *set)
{
	missing_remove_from(set, (bytes_t){ 0 });
}
