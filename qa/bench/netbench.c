/*
 * netbench bare|tcp|shared SIZE SECONDS: two processes, each on a core of its own, measure as
 * `tenure bench net` does. Prints the median round trip in nanoseconds, and the bytes per second.
 * `bare` is a blocking TCP socket with the checksums of `crc` mode, and the others the messenger.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "common/base/crc32c.h"
#include "common/io/daemon.h"
#include "common/msg/gauge.h"

enum {
	/* Summed while it is in the cache, as the messenger does. */
	PIECE_BYTES = 256 << 10,
	MAX_ROUND_TRIPS = 1 << 16
};

static gauge_order_t order;
static addr_t addr;

static void check(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "netbench: %s failed\n", what);
	exit(EXIT_FAILURE);
}

/* Returns in both processes: true in the child, which ends with its parent. */
static bool fork_onto_two_cores(void)
{
	bool is_child = fork() == 0;
	cpu_set_t allowed, own;
	int skip = is_child;

	if (is_child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	check(CPU_COUNT(&allowed) > 1, "finding two cores");
	CPU_ZERO(&own);
	for (int cpu = 0; !CPU_COUNT(&own); cpu++)
		if (CPU_ISSET(cpu, &allowed) && !skip--)
			CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
	return is_child;
}

static void print_result(uint64_t round_trip_ns, uint64_t bytes_per_second)
{
	printf("%" PRIu64 " %" PRIu64 "\n", round_trip_ns, bytes_per_second);
	exit(EXIT_SUCCESS);
}

/* A bare socket. A message is its data and their checksum, and its first byte says what follows. */

enum {
	ECHO,
	SWALLOW,
	ACKNOWLEDGE
};

static uint8_t *message;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return SECONDS(now.tv_sec) + now.tv_nsec;
}

static void bare_send(int fd, uint8_t wish)
{
	uint32_t crc = 0;

	message[0] = wish;
	for (size_t done = 0, length; done < order.size; done += length) {
		length = MIN(order.size - done, PIECE_BYTES);
		crc = crc32c(crc, message + done, length);
		if (done + length == order.size) {
			memcpy(message + order.size, &crc, sizeof(crc));
			length += sizeof(crc);
		}
		check(send(fd, message + done, length, MSG_NOSIGNAL) == (ssize_t)length, "send");
	}
}

static void bare_receive(int fd)
{
	uint32_t crc = 0;

	for (size_t done = 0, left; (left = order.size + sizeof(crc) - done);) {
		ssize_t length = recv(fd, message + done,
				      left <= PIECE_BYTES + sizeof(crc) ? left : PIECE_BYTES, 0);

		if (length <= 0)
			exit(EXIT_FAILURE);
		if (done < order.size)
			crc = crc32c(crc, message + done, MIN((size_t)length, order.size - done));
		done += length;
	}
	check(memcmp(&crc, message + order.size, sizeof(crc)) == 0, "a checksum");
}

static void bare_serve(int fd)
{
	for (;;) {
		bare_receive(fd);
		if (message[0] == ECHO)
			bare_send(fd, ECHO);
		else if (message[0] == ACKNOWLEDGE)
			check(send(fd, "", 1, 0) == 1, "send");
	}
}

static int compare_times(const void *a, const void *b)
{
	return (int)MAX(MIN(*(const int64_t *)a - *(const int64_t *)b, 1), -1);
}

static uint64_t bare_round_trip(int fd)
{
	static int64_t times[MAX_ROUND_TRIPS];
	uint64_t last_ns = now_ns(), end_ns = last_ns + order.duration_ns;
	size_t count = 0;

	while (count < MAX_ROUND_TRIPS && last_ns < end_ns) {
		bare_send(fd, ECHO);
		bare_receive(fd);
		times[count] = (int64_t)(now_ns() - last_ns);
		last_ns += times[count++];
	}
	qsort(times, count, sizeof(*times), compare_times);
	return times[count / 2];
}

static uint64_t bare_bandwidth(int fd)
{
	uint64_t began_ns = now_ns(), count = 1;

	for (; now_ns() - began_ns < order.duration_ns; count++)
		bare_send(fd, SWALLOW);
	bare_send(fd, ACKNOWLEDGE);
	check(recv(fd, message, 1, 0) == 1, "recv");
	return (uint64_t)((double)count * order.size * 1e9 / (double)(now_ns() - began_ns));
}

static void run_bare(void)
{
	struct sockaddr_storage name;
	socklen_t length = addr_to_sockaddr(&addr, &name);
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0),
	    on = 1;

	check(listener >= 0 && fd >= 0, "socket");
	message = must(aligned_alloc(BLOCK_BYTES, roundup(order.size + 4, BLOCK_BYTES)));
	memset(message, 1, order.size);
	check(!setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
		      !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
		      !bind(listener, (struct sockaddr *)&name, length) && !listen(listener, 1) &&
		      !getsockname(listener, (struct sockaddr *)&name, &length) &&
		      !connect(fd, (struct sockaddr *)&name, length),
	      "connecting");
	if (fork_onto_two_cores())
		bare_serve(accept(listener, NULL, NULL));

	uint64_t round_trip_ns = bare_round_trip(fd);

	print_result(round_trip_ns, bare_bandwidth(fd));
}

/* The messenger, set up as an OSD's. The parent gives its order to itself. */

static struct messenger *messenger;
static struct link_gauge gauge;

static void on_message(struct connection *connection, struct message *received)
{
	const gauge_result_t *result = received->body;

	if (received->type == MSG_GAUGE_PROBE) {
		gauge_answer(connection, received);
	} else if (received->type == MSG_GAUGE_ORDER) {
		gauge_take_order(&gauge, connection, received->body);
	} else {
		check(!result->result, "the measurement");
		print_result(result->median_round_trip_ns, result->bytes_per_second);
	}
}

static void on_closed(UNUSED struct connection *connection, UNUSED int error,
		      UNUSED const char *reason)
{
}

static const struct connection_handlers handlers = { .received = on_message, .closed = on_closed };
static const secret_t key = { { 1 } };

static int find_key(UNUSED void *owner, UNUSED const identity_t *identity, UNUSED bytes_t encoded,
		    secret_t *found)
{
	*found = key;
	return 0;
}

static void on_accepted(UNUSED void *owner, struct connection *connection)
{
	connection_adopt(connection, &handlers, NULL);
}

static struct connection *dial(struct link_gauge *owner, const gauge_end_t *target,
			       const struct connection_handlers *with)
{
	struct builder identity = { 0 };

	check(!codec_encode(&identity_codec, &(identity_t){ .entity = bytes_of_string("osd.0") },
			    &identity),
	      "encoding");

	struct connection *connection = must(
		messenger_connect(messenger, &target->monitor, LANE_DATA,
				  &(credential_t){ builder_bytes(&identity), key }, with, owner));

	builder_free(&identity);
	return connection;
}

static void run_messenger(bool shared)
{
	struct options options;
	struct error error;
	struct loop *loop;
	int ends[2];

	check(!pipe(ends), "pipe");

	bool is_child = fork_onto_two_cores();

	daemon_tune_heap();
	options_init(&options);
	options.ms_local_channel = shared;
	check(!loop_create_daemon(&options, &loop, &error), error.text);

	struct messenger_config config = { .io = loop_io(loop),
					   .settings = messenger_settings(&options),
					   .credit_bytes = options.osd_memory_target / 4 };

	check(!messenger_create(&config, &messenger, &error) &&
		      !messenger_listen(messenger, &addr,
					&(struct listener_config){ NULL, find_key, on_accepted },
					&error),
	      error.text);
	gauge = (struct link_gauge){ .io = config.io, .connect = dial };
	if (is_child) {
		check(write(ends[1], &addr, sizeof(addr)) == sizeof(addr), "write");
	} else {
		close(ends[1]);
		check(read(ends[0], &order.target.monitor, sizeof(addr)) == sizeof(addr), "read");
		connection_send(dial(NULL, &(gauge_end_t){ .monitor = addr }, &handlers),
				MSG_GAUGE_ORDER, &order, NULL);
	}
	for (;;)
		loop_turn(loop, NULL);
}

int main(int argc, char **argv)
{
	uint64_t size;

	if (argc != 4 || parse_size(argv[2], &size) || !size || size > MAX_GAUGE_BYTES ||
	    parse_time(argv[3], &order.duration_ns) || !order.duration_ns) {
		fprintf(stderr, "usage: netbench bare|tcp|shared SIZE SECONDS\n");
		return 2;
	}
	order.size = (uint32_t)size;
	addr = addr_ipv4(INADDR_LOOPBACK, 0);
	if (strcmp(argv[1], "bare") == 0)
		run_bare();
	check(strcmp(argv[1], "tcp") == 0 || strcmp(argv[1], "shared") == 0, "choosing a channel");
	run_messenger(strcmp(argv[1], "shared") == 0);
}
