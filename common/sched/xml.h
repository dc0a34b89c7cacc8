/* A small XML document as a tree, with the line of each element. */
#pragma once

#include "common/base/codec.h"
#include "common/base/error.h"

struct xml_element {
	const char *name;
	const char *text;	 /* without the space around it */
	const char **attributes; /* name, value, and so on to NULL */
	unsigned long line;
	struct xml_element *parent, *first, *last, *next;
};

#define XML_FOREACH(child, element) \
	for (const struct xml_element *child = (element)->first; child; child = child->next)

/* The tree lives in `arena`. A DOCTYPE is refused, so that no entity is ever expanded. */
int xml_parse(bytes_t text, struct arena *arena, const struct xml_element **root,
	      struct error *error);

static inline bool xml_is(const struct xml_element *element, const char *name)
{
	return !strcmp(element->name, name);
}

/* NULL if it has none of that name. */
const char *xml_attribute(const struct xml_element *element, const char *name);

/* These return -EINVAL, with the element's line before the reason. */
int xml_refuse(const struct xml_element *element, struct error *error, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* It may hold elements but no text, and only these attributes, each followed by a space. */
int xml_expect_branch(const struct xml_element *element, const char *attributes,
		      struct error *error);
/* It may hold only text, and be the only one of its name among its siblings. */
int xml_expect_value(const struct xml_element *element, struct error *error);
