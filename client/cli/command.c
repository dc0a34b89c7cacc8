#include "client/cli/command.h"

#include "client/cli/output.h"

#include <ctype.h>

int read_number(const char *what, const char *text, int least, int most, int *number)
{
	char *end;
	long value;

	if (!text)
		return 0;
	value = strtol(text, &end, 10);
	if (!isdigit((unsigned char)text[0]) || *end || value < least || value > most)
		return fail_usage("%s must be a number from %d to %d, not '%s'", what, least, most,
				  text);
	*number = (int)value;
	return 0;
}

int read_time(const char *what, const char *text, uint64_t *ns)
{
	if (text && parse_time(text, ns))
		return fail_usage("%s must be a time such as 30 or 500ms, not '%s'", what, text);
	return 0;
}

int read_osd_size(struct invocation *call)
{
	const char *size = call->flags[FLAG_OSD_SIZE];
	struct options scratch;
	struct error error;

	if (!size)
		return 0;
	options_init(&scratch);
	if (options_set(&scratch, "osd_size", size, &error))
		return fail_usage("%s", error.text);
	APPEND(call->settings, (struct setting){ "osd_size", size });
	return 0;
}

const char *conf_path(const struct invocation *call)
{
	const char *conf = call->flags[FLAG_CONF] ? call->flags[FLAG_CONF] : getenv("TENURE_CONF");

	return conf && conf[0] ? conf : SYSTEM_CONF_DIR "/tenure.conf";
}

int require_yes(const struct invocation *call, const char *consequence)
{
	if (call->flags[FLAG_YES])
		return 0;
	return fail_usage("%s; add --yes to go ahead", consequence);
}
