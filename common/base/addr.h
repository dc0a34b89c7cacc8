/* TCP addresses. IPv4 is held in its IPv6-mapped form. All zero is no address. */
#pragma once

#include <sys/socket.h>

#include "common/base/codec.h"
#include "common/base/error.h"

CODEC_FIXED(ip, 16);
#define ADDR_FIELDS(F, T) \
	F(T, ip, ip)      \
	F(T, uint16, port)
CODEC_STRUCT(addr, ADDR_FIELDS);

enum {
	ADDR_TEXT_SIZE = 56,
	DEFAULT_MON_PORT = 7300
};

/* Takes HOST, HOST:PORT or [IPV6]:PORT. Looking up a name blocks, so call it before the loop. */
int addr_parse(const char *text, uint16_t default_port, addr_t *addr, struct error *error);
/* Addresses separated by commas, semicolons or spaces, as in `mon_host`. Returns their number. */
int addr_parse_list(const char *text, addr_t *addrs, int most, struct error *error);
char *addr_format(const addr_t *addr, char text[ADDR_TEXT_SIZE]);
bool addr_equal(const addr_t *a, const addr_t *b);
bool addr_is_listed(addr_list_t addrs, const addr_t *addr);
bool addr_is_loopback(const addr_t *addr);
addr_t addr_ipv4(uint32_t ip, uint16_t port);
bool addr_is_ipv4(const addr_t *addr);

/* For system calls. The first returns the length of the result. */
socklen_t addr_to_sockaddr(const addr_t *addr, struct sockaddr_storage *to);
addr_t addr_from_sockaddr(const struct sockaddr *from);
