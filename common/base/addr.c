#include "common/base/addr.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, [11] = 0xff };

addr_t addr_ipv4(uint32_t ip, uint16_t port)
{
	addr_t addr = { .port = port };
	uint32_t network_order = htonl(ip);

	memcpy(addr.ip.data, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(addr.ip.data + sizeof(ipv4_prefix), &network_order, sizeof(network_order));
	return addr;
}

bool addr_is_ipv4(const addr_t *addr)
{
	return memcmp(addr->ip.data, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

bool addr_equal(const addr_t *a, const addr_t *b)
{
	return a->port == b->port && memcmp(a->ip.data, b->ip.data, sizeof(a->ip.data)) == 0;
}

bool addr_is_listed(addr_list_t addrs, const addr_t *addr)
{
	FOR_EACH(listed, addrs)
		if (addr_equal(listed, addr))
			return true;
	return false;
}

bool addr_is_loopback(const addr_t *addr)
{
	return addr_is_ipv4(addr) ? addr->ip.data[sizeof(ipv4_prefix)] == IN_LOOPBACKNET
				  : memcmp(addr->ip.data, &in6addr_loopback, sizeof(addr->ip)) == 0;
}

socklen_t addr_to_sockaddr(const addr_t *addr, struct sockaddr_storage *to)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(addr->port) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(addr->port) };

	if (addr_is_ipv4(addr)) {
		memcpy(&v4.sin_addr, addr->ip.data + sizeof(ipv4_prefix), sizeof(v4.sin_addr));
		memcpy(to, &v4, sizeof(v4));
		return sizeof(v4);
	}
	memcpy(&v6.sin6_addr, addr->ip.data, sizeof(v6.sin6_addr));
	memcpy(to, &v6, sizeof(v6));
	return sizeof(v6);
}

addr_t addr_from_sockaddr(const struct sockaddr *from)
{
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	addr_t addr = { 0 };

	if (from->sa_family == AF_INET) {
		memcpy(&v4, from, sizeof(v4));
		return addr_ipv4(ntohl(v4.sin_addr.s_addr), ntohs(v4.sin_port));
	}
	memcpy(&v6, from, sizeof(v6));
	memcpy(addr.ip.data, &v6.sin6_addr, sizeof(addr.ip.data));
	addr.port = ntohs(v6.sin6_port);
	return addr;
}

char *addr_format(const addr_t *addr, char text[ADDR_TEXT_SIZE])
{
	char ip[INET6_ADDRSTRLEN];

	if (addr_is_ipv4(addr)) {
		inet_ntop(AF_INET, addr->ip.data + sizeof(ipv4_prefix), ip, sizeof(ip));
		snprintf(text, ADDR_TEXT_SIZE, "%s:%u", ip, addr->port);
	} else {
		inet_ntop(AF_INET6, addr->ip.data, ip, sizeof(ip));
		snprintf(text, ADDR_TEXT_SIZE, "[%s]:%u", ip, addr->port);
	}
	return text;
}

/* Cuts `text` in two, and returns the host or NULL. `*port` is NULL if there is none. */
static char *split_port(char *text, char **port)
{
	char *colon = strchr(text, ':'), *close = strchr(text, ']');

	if (*text == '[') {
		if (!close || (close[1] && close[1] != ':'))
			return NULL;
		*port = close[1] ? close + 2 : NULL;
		*close = '\0';
		return text + 1;
	}
	/* With two colons, it is an IPv6 address alone. */
	*port = colon && colon == strrchr(text, ':') ? colon + 1 : NULL;
	if (*port)
		*colon = '\0';
	return text;
}

static int look_up(const char *host, addr_t *addr, struct error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	struct in_addr unused;

	/* The resolver would read 10.1 as 10.0.0.1, and 010 as octal. */
	if (!host[strspn(host, "0123456789.")] && inet_pton(AF_INET, host, &unused) != 1)
		return error_set(error, -EINVAL, "'%.80s' is not an IP address", host);

	int status = getaddrinfo(host, NULL, &hints, &found);

	if (status)
		return error_set(error, -EINVAL, "cannot look up '%.80s': %s", host,
				 gai_strerror(status));
	*addr = addr_from_sockaddr(found->ai_addr);
	freeaddrinfo(found);
	return 0;
}

static int parse_one(bytes_t text, uint16_t default_port, addr_t *addr, struct error *error)
{
	char copy[NI_MAXHOST], *port_text = NULL, *end;
	bool fits = snprintf(copy, sizeof(copy), "%.*s", BYTES_ARG(text)) < (int)sizeof(copy);
	const char *host = fits ? split_port(copy, &port_text) : NULL;
	unsigned long port = default_port;

	text.length = MIN(text.length, 80U);
	if (!host || !*host || strpbrk(host, " \t,;/[]"))
		return error_set(error, -EINVAL, "'%.*s' is not HOST, HOST:PORT or [IPV6]:PORT",
				 BYTES_ARG(text));
	if (port_text) {
		port = strtoul(port_text, &end, 10);
		if (*port_text < '0' || *port_text > '9' || *end || port > UINT16_MAX)
			return error_set(error, -EINVAL,
					 "the port in '%.*s' is not a number up to 65535",
					 BYTES_ARG(text));
	}

	int err = look_up(host, addr, error);

	if (!err)
		addr->port = (uint16_t)port;
	return err;
}

int addr_parse(const char *text, uint16_t default_port, addr_t *addr, struct error *error)
{
	return parse_one(bytes_of_string(text), default_port, addr, error);
}

#define SEPARATORS ",; \t"

/*
 * Takes one address off a list. Ceph writes v2:HOST:PORT/NONCE, and all of a monitor's addresses
 * in brackets, of which the first counts.
 */
static bytes_t take_address(const char **list)
{
	const char *text = *list;
	bool grouped = text[0] == '[' && text[1] == 'v';

	text += grouped;

	bool tagged = strncmp(text, "v1:", 3) == 0 || strncmp(text, "v2:", 3) == 0;

	text += tagged ? 3 : 0;

	const char *host_end = *text == '[' ? text + strcspn(text, "]") : text;
	const char *end = host_end + (*text == '[' && *host_end);

	end += strcspn(end, grouped ? "/]" SEPARATORS : "/" SEPARATORS);
	*list = *end == '/' ? end + 1 + strspn(end + 1, "0123456789") : end;
	if (!grouped && *end == '/' && !tagged && strncmp(end, "/0", 2) != 0)
		return bytes_of(text, *list - text); /* a network or a URL, which is refused */
	for (int depth = grouped; depth && **list; ++*list)
		depth += (**list == '[') - (**list == ']');
	return bytes_of(text, end - text);
}

int addr_parse_list(const char *text, addr_t *addrs, int most, struct error *error)
{
	int count = 0;

	while (*(text += strspn(text, SEPARATORS))) {
		if (count == most)
			return error_set(error, -E2BIG, "there are more than %d addresses", most);

		int err = parse_one(take_address(&text), DEFAULT_MON_PORT, &addrs[count++], error);

		if (err)
			return err;
	}
	return count;
}
