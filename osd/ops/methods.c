/* Runs a built-in method. To add one, add its row to METHODS and write its function. */
#include "osd/ops/step.h"

static int (*const functions[])(struct step *s, bytes_t input) = {
#define X(class, method, writes) class##_class_##method,
	METHODS(X)
#undef X
};

static int find(const op_step_t *step)
{
	return step->pairs.count == 1 ? method_find(step->key, step->pairs.items->key) : -EINVAL;
}

int method_check(const op_step_t *step)
{
	int place = find(step);

	if (place < 0)
		return place;
	return method_writes(place) == step_writes(step->code) ? 0 : -EINVAL;
}

int method_run(struct step *s)
{
	int place = find(s->op);

	INVARIANT(place >= 0);

	int err = functions[place](s, s->op->pairs.items->value);

	return err || step_writes(s->op->code) ? err : step_give_built(s);
}

/* Programs call this to see whether methods work. */
int hello_class_say_hello(struct step *s, bytes_t input)
{
	enum {
		MAX_GREETED_BYTES = 100
	};
	bytes_t parts[] = { bytes_of_string("Hello, "),
			    input.length ? input : bytes_of_string("world"), bytes_of_string("!") };

	if (input.length > MAX_GREETED_BYTES)
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		builder_append(&s->state->built, parts[i].data, parts[i].length);
	return 0;
}
