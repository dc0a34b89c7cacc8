#include "mon/events.h"

#include <jansson.h>

static void drop_oldest(struct events *events, uint32_t count)
{
	event_list_t *list = &events->list;

	if (!count)
		return;
	for (uint32_t i = 0; i < count; i++)
		free((void *)list->items[i].text.data);
	list->count -= count;
	memmove(list->items, list->items + count, list->count * sizeof(*list->items));
}

void events_add(struct events *events, event_list_t more)
{
	FOR_EACH(event, more) {
		event_t kept = *event;

		kept.text = bytes_copy(must(malloc(event->text.length + 1)), event->text);
		APPEND(events->list, kept);
	}
	drop_oldest(events, events->list.count - MIN(events->list.count, MAX_EVENTS));
}

void events_free(struct events *events)
{
	drop_oldest(events, events->list.count);
	free(events->list.items);
	*events = (struct events){ 0 };
}

json_t *events_to_json(const struct events *events, uint32_t most)
{
#define X(constant, name) name,
	static const char *const kinds[] = { EVENT_KINDS(X) "unknown" };
#undef X
	json_t *list = must(json_array());

	for (uint32_t i = events->list.count - MIN(events->list.count, most);
	     i < events->list.count; i++) {
		const event_t *event = &events->list.items[i];

		json_array_append_new(
			list, json_pack("{sf sI ss so* so}", "time",
					(double)event->time_ns / (double)SECONDS(1), "epoch",
					(json_int_t)event->epoch, "kind",
					kinds[MIN(event->kind, EVENT_KIND_COUNT)], "osd",
					event->osd == NO_OSD ? NULL : json_integer(event->osd),
					"message", codec_to_json(&bytes_codec, &event->text)));
	}
	return list;
}
