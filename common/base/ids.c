#include "common/base/ids.h"

#include <ctype.h>

static const char hex_digits[] = "0123456789abcdef";

static bool follows_dash(size_t byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

char *guid_format(const guid_t *guid, char text[GUID_TEXT_SIZE])
{
	char *at = text;

	for (size_t i = 0; i < sizeof(guid->data); i++) {
		if (follows_dash(i))
			*at++ = '-';
		*at++ = hex_digits[guid->data[i] >> 4];
		*at++ = hex_digits[guid->data[i] & 15];
	}
	*at = '\0';
	return text;
}

int guid_parse(const char *text, guid_t *guid)
{
	guid_t parsed = { 0 };

	for (size_t i = 0; i < sizeof(parsed.data); i++) {
		if (follows_dash(i) && *text++ != '-')
			return -EINVAL;
		for (int half = 0; half < 2; half++, text++) {
			if (!isxdigit((unsigned char)*text))
				return -EINVAL;
			parsed.data[i] = parsed.data[i] << 4 |
					 (strchr(hex_digits, *text | 0x20) - hex_digits);
		}
	}
	if (*text)
		return -EINVAL;
	*guid = parsed;
	return 0;
}
