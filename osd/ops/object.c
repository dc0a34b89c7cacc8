#include "osd/ops/object.h"

#include "osd/ops/request.h"

static int compare(const struct object *a, const struct object *b)
{
	return bytes_compare(a->key, b->key);
}

RB_GENERATE_INTERNAL(object_tree, object, node, compare, UNUSED static)

static void free_object(struct pg_work *work)
{
	free(container_of(work, struct object, work));
}

static void on_loaded(struct store_waiter *loaded)
{
	struct object *object = container_of(loaded, struct object, loaded);

	requests_run_object(object);
	object_put(object);
}

struct object *object_find(struct pg *pg, bytes_t key)
{
	struct object wanted;

	wanted.key = key;
	return RB_FIND(object_tree, &pg->objects, &wanted);
}

struct object *object_get(struct pg *pg, bytes_t key)
{
	struct object *object = object_find(pg, key);

	if (!object) {
		object = must(malloc(sizeof(*object)));
		*object = (struct object){ .loaded.done = on_loaded };
		pg_work_begin(&object->work, pg, free_object);
		TAILQ_INIT(&object->queue);
		object->stored = store_hold(pg->service->store, key, &object->loaded);
		object->key = object->stored->key;
		object->refs = !object->stored->loaded;
		RB_INSERT(object_tree, &pg->objects, object);
	}
	object->refs++;
	return object;
}

void object_put(struct object *object)
{
	struct pg *pg = object->work.pg;

	if (--object->refs)
		return;
	RB_REMOVE(object_tree, &pg->objects, object);
	store_release(pg->service->store, object->stored);
	pg_work_end(&object->work);
}

struct object *object_first(struct pg *pg)
{
	return RB_MIN(object_tree, &pg->objects);
}

struct object *object_next(struct object *object)
{
	return RB_NEXT(object_tree, NULL, object);
}

bool object_is_unstable(const struct object *object)
{
	const struct pg *pg = object->work.pg;

	return MAX(object->last_write.counter, pg->last_lost.counter) >
	       pg_stable_version(pg).counter;
}

void object_hurry(const struct object *object, bool lacking, bool writes)
{
	if (object->claim ? object->claim->is_granted && (lacking || writes) : lacking)
		pg_wake_recovery(object->work.pg, true);
}
