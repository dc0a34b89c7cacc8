/* A scripted run. doc/testing-simulator.md has the language. */
#pragma once

#include "common/base/error.h"
#include "qa/sim/sim.h"

struct scenario;

/* Checks the syntax; whether a name exists shows only in a run. */
int scenario_load(const char *path, struct scenario **loaded, struct error *error);
void scenario_run(const struct scenario *scenario, struct sim *sim);
/* Accepts NULL. */
void scenario_free(struct scenario *scenario);
