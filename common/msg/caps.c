#include "common/msg/caps.h"

#include "common/base/log.h"

struct parser {
	bytes_t rest;
	struct error *error;
};

static bool is_at(const struct parser *parser, const char *characters)
{
	return parser->rest.length && parser->rest.data[0] &&
	       strchr(characters, parser->rest.data[0]);
}

static bytes_t take(struct parser *parser, uint32_t length)
{
	bytes_t taken = bytes_of(parser->rest.data, length);

	parser->rest = bytes_of(taken.data + length, parser->rest.length - length);
	return taken;
}

static void skip(struct parser *parser, const char *characters)
{
	while (is_at(parser, characters))
		take(parser, 1);
}

static bytes_t take_until(struct parser *parser, const char *characters)
{
	bytes_t start = parser->rest;

	while (parser->rest.length && !is_at(parser, characters))
		take(parser, 1);
	return bytes_of(start.data, start.length - parser->rest.length);
}

static bytes_t take_word(struct parser *parser)
{
	skip(parser, " \t");
	return take_until(parser, " \t,;=\"'");
}

static bool is(bytes_t word, const char *text)
{
	return bytes_equal(word, bytes_of_string(text));
}

static int expected(const struct parser *parser, const char *what, bytes_t found)
{
	char shown[64];

	if (!found.length)
		found = parser->rest;
	if (!found.length)
		return error_set(parser->error, -EINVAL, "expected %s at the end", what);
	return error_set(parser->error, -EINVAL, "expected %s, not '%s'", what,
			 escape_text(shown, sizeof(shown), found.data, found.length));
}

/* Only quotes make an empty value, so a script's unset variable is an error. */
static int take_value(struct parser *parser, bytes_t *value)
{
	skip(parser, " \t");
	if (is_at(parser, "="))
		take(parser, 1);
	if (!is_at(parser, "\"'")) {
		*value = take_until(parser, " \t,;=\"'");
		return value->length ? 0 : expected(parser, "a name", *value);
	}
	const char quote[] = { (char)take(parser, 1).data[0], '\0' };

	*value = take_until(parser, quote);
	if (!parser->rest.length)
		return expected(parser, "a closing quote", parser->rest);
	take(parser, 1);
	return 0;
}

/* 0 if the word is none. */
static uint8_t permissions_of(bytes_t word)
{
	uint8_t allowed = 0;

	if (is(word, "*") || is(word, "all"))
		return CAP_ALL;
	for (uint32_t i = 0; i < word.length; i++) {
		uint8_t bit = word.data[i] == 'r'   ? CAP_READ
			      : word.data[i] == 'w' ? CAP_WRITE
			      : word.data[i] == 'x' ? CAP_EXECUTE
						    : 0;

		if (!bit || (allowed & bit))
			return 0;
		allowed |= bit;
	}
	return allowed;
}

static int take_subject(struct parser *parser, cap_rule_t *rule)
{
	int err = take_value(parser, &rule->subject);

	return err || rule->subject.length ? err
					   : error_set(parser->error, -EINVAL, "a name is empty");
}

static int take_namespace(struct parser *parser, cap_rule_t *rule)
{
	int err = take_value(parser, &rule->nspace);

	rule->exact = !rule->nspace.length || rule->nspace.data[rule->nspace.length - 1] != '*';
	rule->nspace.length -= !rule->exact;
	return err;
}

static int take_place(struct parser *parser, cap_rule_t *rule)
{
	bool has_namespace = false;
	int err = 0;

	for (bytes_t word; !err && (word = take_word(parser)).length;) {
		if (is(word, "pool") && !rule->subject.length) {
			err = take_subject(parser, rule);
		} else if (is(word, "namespace") && !has_namespace) {
			has_namespace = true;
			err = take_namespace(parser, rule);
		} else {
			err = expected(parser, "one pool= and one namespace= at most", word);
		}
	}
	return err;
}

static int take_rule(struct parser *parser, enum caps_kind kind, cap_rule_t *rule)
{
	bytes_t word = take_word(parser);

	if (!is(word, "allow"))
		return expected(parser, "'allow'", word);
	word = take_word(parser);
	if (kind == CAPS_MON && is(word, "command")) {
		rule->allowed = CAP_ALL;
		return take_subject(parser, rule);
	}
	rule->allowed = permissions_of(word);
	if (!rule->allowed)
		return expected(parser, "* or some of r, w and x", word);
	return kind == CAPS_OSD ? take_place(parser, rule) : 0;
}

static int take_rules(struct parser *parser, enum caps_kind kind, struct caps *caps)
{
	for (skip(parser, " \t"); parser->rest.length; skip(parser, " \t,;")) {
		cap_rule_t rule = { 0 };
		int err = take_rule(parser, kind, &rule);

		if (err)
			return err;
		skip(parser, " \t");
		if (parser->rest.length && !is_at(parser, ",;"))
			return expected(parser, "a comma", parser->rest);
		if (!rule.subject.length && !rule.nspace.length && !rule.exact)
			caps->everywhere |= rule.allowed;
		else if (caps->count < MAX_CAP_RULES)
			caps->items[caps->count++] = rule;
		else
			return error_set(parser->error, -E2BIG, "there may be at most %d rules",
					 MAX_CAP_RULES);
	}
	return 0;
}

static int check_text(bytes_t text, struct error *error)
{
	if (text.length > MAX_CAPS_BYTES)
		return error_set(error, -E2BIG, "there may be at most %d bytes", MAX_CAPS_BYTES);
	for (uint32_t i = 0; i < text.length; i++)
		if ((text.data[i] < ' ' && text.data[i] != '\t') || text.data[i] == 0x7f)
			return error_set(error, -EINVAL, "there may be no control characters");
	return 0;
}

int caps_parse(enum caps_kind kind, bytes_t text, struct caps *caps, struct error *error)
{
	int err = check_text(text, error);

	caps->everywhere = caps->count = 0;
	if (!err)
		err = take_rules(&(struct parser){ text, error }, kind, caps);
	if (err)
		caps->everywhere = caps->count = 0;
	return err;
}

static bool covers(const cap_rule_t *rule, const bytes_t *nspace)
{
	if (!nspace)
		return !rule->exact && !rule->nspace.length;
	return rule->exact ? bytes_equal(*nspace, rule->nspace)
			   : bytes_starts_with(*nspace, rule->nspace);
}

uint32_t cap_rules_allow(cap_rule_list_t rules, bytes_t subject, const bytes_t *nspace)
{
	uint32_t allowed = 0;

	FOR_EACH(rule, rules)
		if ((!rule->subject.length || bytes_equal(rule->subject, subject)) &&
		    covers(rule, nspace))
			allowed |= rule->allowed;
	return allowed;
}
