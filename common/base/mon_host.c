#include "common/base/mon_host.h"

#include "common/base/file.h"

/* The file is only a help: a daemon may not have written it yet, or lost power while it did. */
static int read_kept(const char *path, addr_t addrs[MAX_MONS])
{
	struct builder text = { 0 };
	int count = path[0] && !file_read(path, MON_HOST_TEXT_SIZE, &text, NULL)
			    ? addr_parse_list((const char *)text.data, addrs, MAX_MONS, NULL)
			    : 0;

	builder_free(&text);
	return MAX(count, 0);
}

int mon_host_read(const struct options *options, addr_t addrs[MAX_MONS], struct error *error)
{
	addr_t given[MAX_MONS];
	int count = read_kept(options->mon_host_file, addrs);
	int listed = addr_parse_list(options->mon_host, given, MAX_MONS, error);

	/* The name of a monitor that is long gone need not resolve. */
	if (listed < 0 && !count)
		return listed;
	for (int i = 0; i < listed && count < MAX_MONS; i++)
		if (!addr_is_listed((addr_list_t){ addrs, count }, &given[i]))
			addrs[count++] = given[i];
	return count;
}

char *mon_host_format(addr_list_t addrs, char text[MON_HOST_TEXT_SIZE])
{
	char *end = text;

	*end = '\0';
	FOR_EACH(addr, addrs) {
		if (end != text)
			*end++ = ' ';
		end += strlen(addr_format(addr, end));
	}
	return text;
}
