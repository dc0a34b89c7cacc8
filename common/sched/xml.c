#include "common/sched/xml.h"

#include <expat.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	MAX_DEPTH = 32
};

struct reader {
	XML_Parser parser;
	struct arena *arena;
	struct xml_element *open;
	struct builder texts[MAX_DEPTH + 1]; /* of the open elements */
	unsigned depth;
	const char *refusal;
};

static const char *keep(struct reader *reader, bytes_t text)
{
	return (const char *)bytes_copy(must(arena_alloc(reader->arena, text.length + 1)), text)
		.data;
}

static void stop(struct reader *reader, const char *refusal)
{
	reader->refusal = refusal;
	XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
	struct reader *reader = context;
	struct xml_element *parent = reader->open;
	struct xml_element *element = must(arena_alloc(reader->arena, sizeof(*element)));
	size_t count = 0;

	if (reader->depth == MAX_DEPTH) {
		stop(reader, "the elements are nested too deeply");
		return;
	}
	while (attributes[count])
		count++;
	element->attributes = must(arena_alloc(reader->arena, (count + 1) * sizeof(*attributes)));
	for (size_t i = 0; i < count; i++)
		element->attributes[i] = keep(reader, bytes_of_string(attributes[i]));
	element->name = keep(reader, bytes_of_string(name));
	element->line = XML_GetCurrentLineNumber(reader->parser);
	element->parent = parent;
	*(parent->last ? &parent->last->next : &parent->first) = element;
	reader->open = parent->last = element;
	reader->texts[++reader->depth].length = 0;
}

static void on_text(void *context, const char *text, int length)
{
	struct reader *reader = context;

	bytes_copy(must(builder_extend(&reader->texts[reader->depth], length)),
		   bytes_of(text, length));
}

static void on_end(void *context, const char *name UNUSED)
{
	struct reader *reader = context;

	if (reader->refusal)
		return;

	bytes_t text = builder_bytes(&reader->texts[reader->depth--]);

	while (text.length && text.data[text.length - 1] <= ' ')
		text.length--;
	while (text.length && text.data[0] <= ' ')
		text = bytes_of(text.data + 1, text.length - 1);
	reader->open->text = keep(reader, text);
	reader->open = reader->open->parent;
}

static void on_doctype(void *context, const char *name UNUSED, const char *system UNUSED,
		       const char *public UNUSED, int has_subset UNUSED)
{
	stop(context, "a DOCTYPE is not accepted");
}

int xml_parse(bytes_t text, struct arena *arena, const struct xml_element **root,
	      struct error *error)
{
	struct xml_element *document = must(arena_alloc(arena, sizeof(*document)));
	struct reader reader = { must(XML_ParserCreate(NULL)), arena, .open = document };
	int err = 0;

	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
	if (XML_Parse(reader.parser, (const char *)text.data, (int)text.length, XML_TRUE) !=
	    XML_STATUS_OK)
		err = error_set(error, -EINVAL, "line %lu: %s",
				XML_GetCurrentLineNumber(reader.parser),
				reader.refusal ? reader.refusal
					       : XML_ErrorString(XML_GetErrorCode(reader.parser)));
	*root = document->first;
	for (size_t i = 0; i < ARRAY_SIZE(reader.texts); i++)
		builder_free(&reader.texts[i]);
	XML_ParserFree(reader.parser);
	return err;
}

const char *xml_attribute(const struct xml_element *element, const char *name)
{
	for (const char **pair = element->attributes; *pair; pair += 2)
		if (!strcmp(pair[0], name))
			return pair[1];
	return NULL;
}

int xml_refuse(const struct xml_element *element, struct error *error, const char *format, ...)
{
	struct error reason;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason.text, sizeof(reason.text), format, arguments);
	va_end(arguments);
	return error_set(error, -EINVAL, "line %lu: %s", element->line, reason.text);
}

static bool is_listed(const char *name, const char *list)
{
	for (; *list; list = strchr(list, ' ') + 1)
		if (!strncmp(list, name, strlen(name)) && list[strlen(name)] == ' ')
			return true;
	return !strncmp(name, "xmlns", strlen("xmlns"));
}

static int expect_attributes(const struct xml_element *element, const char *attributes,
			     struct error *error)
{
	for (const char **pair = element->attributes; *pair; pair += 2)
		if (!is_listed(*pair, attributes))
			return xml_refuse(element, error, "<%s> takes no attribute '%s'",
					  element->name, *pair);
	return 0;
}

int xml_expect_branch(const struct xml_element *element, const char *attributes,
		      struct error *error)
{
	if (*element->text)
		return xml_refuse(element, error, "<%s> holds stray text: '%.40s'", element->name,
				  element->text);
	return expect_attributes(element, attributes, error);
}

int xml_expect_value(const struct xml_element *element, struct error *error)
{
	if (element->first)
		return xml_refuse(element->first, error, "<%s> cannot hold <%s>", element->name,
				  element->first->name);
	for (const struct xml_element *other = element->next; other; other = other->next)
		if (xml_is(other, element->name))
			return xml_refuse(other, error, "<%s> is given twice", other->name);
	return expect_attributes(element, "", error);
}
