#include "osd/store/overlay.h"

#include "osd/store/scratch.h"

/* A search is a chain of cache misses. So the next node, and the key that follows it, are asked
 * for. */
static int compare_keys(const struct overlay_entry *a, const struct overlay_entry *b)
{
	const struct overlay_entry *children[] = { RB_LEFT(b, node), RB_RIGHT(b, node) };

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		if (children[i]) {
			__builtin_prefetch(children[i]);
			__builtin_prefetch(children[i] + 1);
		}
	}
	return bytes_compare(a->key, b->key);
}

RB_GENERATE_INTERNAL(overlay_tree, overlay_entry, node, compare_keys, UNUSED static)

struct overlay_entry *overlay_first(const struct overlay_tree *tree)
{
	return RB_MIN(overlay_tree, (struct overlay_tree *)tree);
}

struct overlay_entry *overlay_next(const struct overlay_entry *entry)
{
	return RB_NEXT(overlay_tree, NULL, (struct overlay_entry *)entry);
}

static struct overlay_entry *first_from(const struct overlay_tree *tree, bytes_t key)
{
	return RB_NFIND(overlay_tree, (struct overlay_tree *)tree,
			&(struct overlay_entry){ .key = key });
}

/* The first gap that ends after `key`. */
static struct overlay_entry *gap_from(const struct overlay *overlay, bytes_t key)
{
	struct overlay_entry *found = NULL;

	for (struct overlay_entry *gap = RB_ROOT(&overlay->gaps); gap;) {
		if (bytes_compare(gap->value, key) > 0) {
			found = gap;
			gap = RB_LEFT(gap, node);
		} else {
			gap = RB_RIGHT(gap, node);
		}
	}
	return found;
}

static bool is_in_gap(const struct overlay *overlay, bytes_t key)
{
	const struct overlay_entry *gap = gap_from(overlay, key);

	return gap && bytes_compare(gap->key, key) <= 0;
}

static void set(struct overlay_tree *tree, struct arena *arena, bytes_t key, bytes_t value,
		bool removed)
{
	struct overlay_entry *entry = must(arena_alloc(arena, sizeof(*entry) + key.length));

	entry->key = bytes_copy(entry + 1, key);

	struct overlay_entry *older = RB_INSERT(overlay_tree, tree, entry);

	if (older)
		entry = older;
	entry->value = scratch_copy(arena, value);
	entry->removed = removed;
}

void overlay_put(struct overlay *overlay, struct arena *arena, bytes_t key, bytes_t value)
{
	set(&overlay->entries, arena, key, value, false);
}

void overlay_remove(struct overlay *overlay, struct arena *arena, bytes_t key)
{
	set(&overlay->entries, arena, key, (bytes_t){ 0 }, true);
}

void overlay_link(struct overlay *overlay, struct overlay_entry *entry)
{
	struct overlay_entry *older = RB_INSERT(overlay_tree, &overlay->entries, entry);

	INVARIANT(!older);
}

static void add_gap(struct overlay *overlay, struct arena *arena, bytes_t start, bytes_t end)
{
	struct overlay_entry *gap;

	while ((gap = gap_from(overlay, start)) && bytes_compare(gap->key, end) < 0) {
		if (bytes_compare(gap->key, start) < 0)
			start = gap->key;
		if (bytes_compare(gap->value, end) > 0)
			end = gap->value;
		RB_REMOVE(overlay_tree, &overlay->gaps, gap);
	}
	set(&overlay->gaps, arena, start, end, true);
}

void overlay_remove_range(struct overlay *overlay, struct arena *arena, bytes_t start, bytes_t end)
{
	struct overlay_entry *entry;

	if (bytes_compare(start, end) >= 0)
		return;
	while ((entry = first_from(&overlay->entries, start)) && bytes_compare(entry->key, end) < 0)
		RB_REMOVE(overlay_tree, &overlay->entries, entry);
	add_gap(overlay, arena, start, end);
}

const struct overlay_entry *overlay_find(const struct overlay *overlay, bytes_t key)
{
	static const struct overlay_entry in_gap = { .removed = true };
	const struct overlay_entry *entry = first_from(&overlay->entries, key);

	if (entry && bytes_equal(entry->key, key))
		return entry;
	return is_in_gap(overlay, key) ? &in_gap : NULL;
}

bool page_admit(struct page *page, bytes_t key, bytes_t value)
{
	if (page->entries <= 0 || page->bytes <= 0)
		return false;
	page->entries--;
	page->bytes -= (int64_t)key.length + (page->keys_only ? 0 : value.length);
	return true;
}

static bool is_before_end(const struct page *page, const struct overlay_entry *entry)
{
	return entry && (!page->end.length || bytes_compare(entry->key, page->end) < 0);
}

void overlay_add_below(struct overlay *overlay, struct arena *arena, const struct overlay *below,
		       struct page page)
{
	for (const struct overlay_entry *entry = first_from(&below->entries, page.start);
	     is_before_end(&page, entry); entry = overlay_next(entry)) {
		if (overlay_find(overlay, entry->key))
			continue;
		set(&overlay->entries, arena, entry->key,
		    page.keys_only ? (bytes_t){ 0 } : entry->value, entry->removed);
		if (!entry->removed && !page_admit(&page, entry->key, entry->value))
			page.end = entry->key;
	}
	for (const struct overlay_entry *gap = gap_from(below, page.start);
	     is_before_end(&page, gap); gap = overlay_next(gap))
		add_gap(overlay, arena, gap->key, gap->value);
}

struct overlay_merge overlay_merge_start(const struct overlay *overlay, kv_visit_fn *visit,
					 void *context)
{
	return (struct overlay_merge){ overlay, overlay_first(&overlay->entries), visit, context,
				       false };
}

static void visit_next(struct overlay_merge *merge)
{
	if (!merge->next->removed)
		merge->stopped =
			!merge->visit(merge->context, merge->next->key, merge->next->value);
	merge->next = overlay_next(merge->next);
}

bool overlay_merge_feed(void *context, bytes_t key, bytes_t value)
{
	struct overlay_merge *merge = context;
	int order = 1;

	while (!merge->stopped && merge->next &&
	       (order = bytes_compare(merge->next->key, key)) <= 0) {
		visit_next(merge);
		if (!order)
			break;
	}
	if (!merge->stopped && order && !is_in_gap(merge->overlay, key))
		merge->stopped = !merge->visit(merge->context, key, value);
	return !merge->stopped;
}

void overlay_merge_finish(struct overlay_merge *merge)
{
	while (!merge->stopped && merge->next)
		visit_next(merge);
}
