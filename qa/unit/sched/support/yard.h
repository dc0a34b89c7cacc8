/* A scheduler with its applications. YARN's examples count memory and cores: a core is one op/s. */
#pragma once

#include "common/sched/sched.h"
#include "qa/unit/unit.h"

#define MEMORY_CORES(memory, cores) ((resources_t){ { cores, 0, 0, memory } })
#define UNITS(count) MEMORY_CORES(count, 0)

enum {
	MANY = 1000,
	YARD_APPS = 64
};

struct yard {
	struct sched *sched;
	uint64_t now_ns;
	struct sched_app apps[YARD_APPS];
	uint32_t app_count;
};

/*
 * A script such as "a weight=2; b.c policy=fifo; - host_delay=1 rules=reject", where "-" is the
 * scheduler itself; or one of YARN's files. Returns the configuration, for free(), or NULL.
 */
sched_config_t *yard_parse(const char *script, struct error *error);
/* Node 0 has the capacity. */
struct yard *yard_open(const char *script, resources_t capacity);
void yard_configure(struct yard *yard, const char *script);
void yard_close(struct yard *yard);

struct sched_app *yard_submit(struct yard *yard, const char *user, const char *group,
			      const char *queue, struct sched_request request);
/* On node 0. */
struct sched_app *yard_add(struct yard *yard, const char *queue, resources_t size, uint32_t wanted);

/* Grants all that fits. Returns who was granted, in order: "a" for the first application. */
const char *yard_run(struct yard *yard);
/* Ticks and runs each tenth of a second. */
void yard_run_until(struct yard *yard, uint64_t until_ns);
uint32_t yard_revoked(const struct sched_app *app);
const char *yard_queue_of(const struct sched_app *app);
const char *yard_reason(const struct sched_app *app);
/* A file of doc/samples. */
const char *yard_sample(const char *name);
