/*
 * The rules of injected faults, and their file. Each daemon holds a shared lock on the file whose
 * rules it follows. So once the locks on a replaced file are gone, all follow the new one.
 */
#include "common/io/faults.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"

static const char *const kind_names[] = {
	[FAULT_DELAY] = "delay",
	[FAULT_PARTITION] = "partition",
	[FAULT_REFUSE] = "refuse",
};
static const addr_t every_daemon;

static bool same_ip(const addr_t *a, const addr_t *b)
{
	return memcmp(&a->ip, &b->ip, sizeof(a->ip)) == 0;
}

static bool is_daemon(const addr_t *addr)
{
	addr_t first = addr_ipv4(0x7f000100, 0), last = addr_ipv4(0x7f0002ff, 0);

	return memcmp(&addr->ip, &first.ip, sizeof(first.ip)) >= 0 &&
	       memcmp(&addr->ip, &last.ip, sizeof(last.ip)) <= 0;
}

static bool covers(const struct fault *fault, const addr_t *a, const addr_t *b)
{
	if (!same_ip(&fault->a, a))
		return false;
	return same_ip(&fault->b, &every_daemon) ? is_daemon(b) && !same_ip(a, b)
						 : same_ip(&fault->b, b);
}

const struct fault *faults_between(const struct faults *faults, const addr_t *a, const addr_t *b)
{
	for (int i = faults->count - 1; i >= 0; i--)
		if (covers(&faults->items[i], a, b) || covers(&faults->items[i], b, a))
			return &faults->items[i];
	return NULL;
}

static bool names(const struct fault *fault, const addr_t *a, const addr_t *b)
{
	return !a || (same_ip(&fault->a, a) && (!b || same_ip(&fault->b, b))) ||
	       (same_ip(&fault->b, a) && (!b || same_ip(&fault->a, b)));
}

int faults_heal(struct faults *faults, const addr_t *a, const addr_t *b)
{
	int before = faults->count;

	faults->count = 0;
	for (int i = 0; i < before; i++)
		if (!names(&faults->items[i], a, b))
			faults->items[faults->count++] = faults->items[i];
	return before - faults->count;
}

int faults_add(struct faults *faults, const struct fault *fault, struct error *error)
{
	INVARIANT(fault->kind != FAULT_NONE);
	if (fault->delay_ms > MAX_FAULT_DELAY_MS)
		return error_set(error, -EINVAL, "a delay is at most %d ms", MAX_FAULT_DELAY_MS);
	faults_heal(faults, &fault->a, &fault->b);
	if (faults->count == MAX_FAULTS)
		return error_set(error, -E2BIG, "there can be at most %d faults", MAX_FAULTS);
	faults->items[faults->count++] = *fault;
	return 0;
}

/* Host names are refused, since a daemon's loop must not wait for a resolver. */
static int parse_end(const char *text, addr_t *addr)
{
	bool numeric =
		!text[strspn(text, "0123456789.")] || strchr(text, ':') != strrchr(text, ':');

	return numeric ? addr_parse(text, 0, addr, NULL) : -EINVAL;
}

static int parse_rule(char *line, struct faults *faults, struct error *error)
{
	struct fault fault = { 0 };
	char *words[5], *rest, *end = "";
	int count = 0;

	while (count < 5 && (words[count] = strtok_r(count ? NULL : line, " \t\r", &rest)))
		count++;
	if (!count || *words[0] == '#')
		return 0;
	for (size_t kind = FAULT_DELAY; kind < ARRAY_SIZE(kind_names); kind++)
		if (strcmp(words[0], kind_names[kind]) == 0)
			fault.kind = kind;
	if (count == 4) {
		unsigned long delay_ms = strtoul(words[3], &end, 10);

		fault.delay_ms = MIN(delay_ms, UINT32_MAX);
	}
	if (!fault.kind || count != (fault.kind == FAULT_DELAY ? 4 : 3) || *end ||
	    parse_end(words[1], &fault.a) ||
	    (strcmp(words[2], "*") != 0 && parse_end(words[2], &fault.b)))
		return error_set(
			error, -EINVAL,
			"expected partition|refuse IP IP|*, or delay IP IP|* MILLISECONDS");
	return faults_add(faults, &fault, error);
}

int faults_load(const char *path, struct faults *faults, struct error *error)
{
	struct builder text = { 0 };
	struct error cause;
	int err = file_read(path, KIB(64), &text, error);
	char *rest = (char *)text.data, *line;

	faults->count = 0;
	for (int number = 1; !err && (line = strsep(&rest, "\n")); number++) {
		err = parse_rule(line, faults, &cause);
		if (err)
			error_set(error, err, "%s:%d: %s", path, number, cause.text);
	}
	builder_free(&text);
	return err == -ENOENT ? 0 : err;
}

static void append_end(struct builder *out, const addr_t *addr)
{
	char text[ADDR_TEXT_SIZE] = "*";

	if (!same_ip(addr, &every_daemon))
		*strrchr(addr_format(addr, text), ':') = '\0';
	builder_append(out, " ", 1);
	builder_append(out, text, strlen(text));
}

static void append_rule(struct builder *out, const struct fault *fault)
{
	char ending[16] = "\n";

	if (fault->kind == FAULT_DELAY)
		snprintf(ending, sizeof(ending), " %" PRIu32 "\n", fault->delay_ms);
	builder_append(out, kind_names[fault->kind], strlen(kind_names[fault->kind]));
	append_end(out, &fault->a);
	append_end(out, &fault->b);
	builder_append(out, ending, strlen(ending));
}

static bool is_followed(int fd)
{
	struct flock whole = { .l_type = F_WRLCK };

	return fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

int faults_save(const char *path, const struct faults *faults, uint64_t timeout_ns,
		struct error *error)
{
	const struct timespec pause = { .tv_nsec = MILLISECONDS(2) };
	struct builder text = { 0 };

	for (int i = 0; i < faults->count; i++)
		append_rule(&text, &faults->items[i]);

	int old_fd = open(path, O_RDONLY | O_CLOEXEC);
	int result = text.failed ? error_set(error, -ENOMEM, "out of memory")
				 : file_replace(path, builder_bytes(&text), error);

	builder_free(&text);
	if (old_fd < 0)
		return result;
	for (uint64_t waited_ns = 0; !result && is_followed(old_fd); waited_ns += pause.tv_nsec) {
		if (waited_ns >= timeout_ns)
			result = 1;
		else
			nanosleep(&pause, NULL);
	}
	close(old_fd);
	return result;
}
