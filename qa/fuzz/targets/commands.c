/* An administrator's commands, through Raft and on to the OSDs, and their answers as text. */
#include "client/render.h"
#include "qa/fuzz/cluster.h"
#include "qa/fuzz/fuzz.h"

enum form {
	FORM_STRING,
	FORM_INTEGER,
	FORM_NUMBER,
	FORM_BOOLEAN,
	FORM_STRINGS, /* the text, cut at each | */
	FORM_INTEGERS,
	FORMS
};

#define ARGUMENT_FIELDS(F, T) \
	F(T, bytes, name)     \
	F(T, uint8, form)     \
	F(T, int64, number)   \
	F(T, bytes, text)
CODEC_STRUCT(argument, ARGUMENT_FIELDS);

/* Without arguments, of which the prefix is one, the text is sent as it is. */
#define ORDER_FIELDS(F, T)             \
	F(T, argument_list, arguments) \
	F(T, bytes, text)
CODEC_STRUCT(order, ORDER_FIELDS);

const struct codec *const fuzz_input_codec = &order_list_codec;

static json_t *string_of(bytes_t text)
{
	return json_sprintf("%.*s", BYTES_ARG(text));
}

static json_t *strings_of(bytes_t text)
{
	json_t *list = must(json_array());

	for (uint32_t start = 0, end = 0; end <= text.length && text.length; end++) {
		if (end < text.length && text.data[end] != '|')
			continue;
		json_array_append_new(list, string_of(bytes_of(text.data + start, end - start)));
		start = end + 1;
	}
	return list;
}

static json_t *value_of(const argument_t *argument)
{
	switch (argument->form % FORMS) {
	case FORM_STRING:
		return string_of(argument->text);
	case FORM_INTEGER:
		return json_integer(argument->number);
	case FORM_NUMBER:
		return json_real((double)argument->number / 4);
	case FORM_BOOLEAN:
		return json_boolean(argument->number);
	case FORM_STRINGS:
		return strings_of(argument->text);
	default:
		return json_pack("[I]", (json_int_t)argument->number);
	}
}

static json_t *command_of(const order_t *order)
{
	json_t *command = must(json_object());

	FOR_EACH(argument, order->arguments)
		json_object_setn_new(command,
				     argument->name.length ? (const char *)argument->name.data : "",
				     argument->name.length, value_of(argument));
	return command;
}

static void render(const json_t *command, bytes_t output)
{
	json_t *answer =
		json_loadb((const char *)output.data, output.length, JSON_DECODE_ANY, NULL);
	char *text;
	size_t length;
	FILE *stream = must(open_memstream(&text, &length));

	INVARIANT(answer);
	render_answer(stream, command, answer);
	fclose(stream);
	free(text);
	json_decref(answer);
}

void fuzz_run(const void *input)
{
	const order_list_t *orders = input;
	unsigned turn;
	struct stage *stage = fuzz_cluster_take(input, &turn);

	for (uint32_t i = 0; i < MIN(orders->count, MOST_INPUT_ITEMS); i++) {
		const order_t *order = &orders->items[i];
		json_t *command = command_of(order);
		int result = order->arguments.count
				     ? guest_order(stage->admin, json_incref(command))
				     : guest_ask(stage->admin, order->text);

		if (!result && stage->admin->answer->output.length)
			render(command, stage->admin->answer->output);
		json_decref(command);
	}
	fuzz_cluster_leave();
}

static argument_t likely_argument(const json_t *described)
{
	static const struct {
		const char *type;
		enum form form;
	} forms[] = { { "list of strings", FORM_STRINGS },
		      { "list", FORM_INTEGERS },
		      { "integer", FORM_INTEGER },
		      { "id of", FORM_INTEGER },
		      { "number", FORM_NUMBER },
		      { "true", FORM_BOOLEAN },
		      { "", FORM_STRING } };
	static const char *const texts[][2] = {
		{ "pool", "data" },
		{ "pool2", "data" },
		{ "var", "size" },
		{ "val", "1" },
		{ "pg", "1.0" },
		{ "entity", "client.a" },
		{ "blocklistop", "add" },
		{ "caps", "mon|allow r|osd|allow rw pool=data" },
		{ "addr", "client.7" },
		{ "settings", "a.weight=3|b.weight=1" },
		{ "pool_type", "replicated" },
		{ "failure_domain", "osd" },
	};
	argument_t argument = { bytes_of_string(member_text(described, "name")), 0, 1,
				bytes_of_string("a") };
	size_t at = 0;

	while (!strstr(member_text(described, "type"), forms[at].type))
		at++;
	argument.form = forms[at].form;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (strcmp(texts[i][0], member_text(described, "name")) == 0)
			argument.text = bytes_of_string(texts[i][1]);
	return argument;
}

static order_t likely_order(const json_t *row, bool with_optional)
{
	const json_t *described;
	order_t order = { 0 };
	size_t index;

	APPEND(order.arguments,
	       (argument_t){ .name = bytes_of_string("prefix"),
			     .text = bytes_of_string(member_text(row, "prefix")) });
	json_array_foreach(member(row, "arguments"), index, described)
		if (with_optional || !json_is_true(member(described, "optional")))
			APPEND(order.arguments, likely_argument(described));
	return order;
}

/* Each row that `help` lists, after what makes the things that it may name. */
void fuzz_make_seeds(void)
{
	struct stage *stage = stage_new();
	const json_t *row;
	size_t index;

	INVARIANT(!guest_order(stage->admin, json_pack("{ss}", "prefix", "help")));

	bytes_t help = stage->admin->answer->output;
	json_t *rows = json_loadb((const char *)help.data, help.length, 0, NULL);

	json_array_foreach(rows, index, row) {
		order_t orders[] = {
			{ .text = bytes_of_string(
				  "{\"prefix\":\"auth add\",\"entity\":\"client.a\"}") },
			likely_order(row, false),
			likely_order(row, true),
		};

		fuzz_add_seed(&(order_list_t){ orders, ARRAY_SIZE(orders) });
	}
}
