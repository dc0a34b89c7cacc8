/* A real loop to test on. Round 0 of a test runs on io_uring, where it is allowed; 1 on epoll. */
#pragma once

#include "common/io/daemon.h"

extern struct loop *loop;
extern struct io *io;

void rig_open(int round, const char *fault_file);
void rig_close(void);
void turn_until(const bool *flag);
/* Turns until a timer of this length has fired. */
void turn_for(uint64_t duration_ns);

/* A socket, and the events that it has had. */
struct end {
	struct io_socket *socket;
	unsigned events;
};

void end_take(struct end *end, struct io_socket *socket);
/* Turns until one of the events has come, and forgets it. */
void end_await(struct end *end, unsigned events);
void end_listen(struct end *listener, addr_t *addr);
void end_connect(struct end *end, const addr_t *from, const addr_t *to);
addr_t end_accept(struct end *end, struct end *listener);
/* One transfer each. */
ssize_t end_send(struct end *end, const void *data, size_t length);
ssize_t end_receive(struct end *end, void *data, size_t length);
/* Turns until a receive has something to say. */
ssize_t end_await_receive(struct end *end, void *data, size_t length);
/* Passes so many bytes of a pattern through, and checks them. */
void end_stream(struct end *from, struct end *to, size_t length);
