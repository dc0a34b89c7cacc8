/* What tenure-osd does to the store of a stopped OSD. doc/repair.md is the manual. */
#pragma once

#include <stdio.h>

#include "common/io/daemon.h"
#include "osd/ops/pg.h"

typedef int tool_fn(const struct daemon_setup *setup, struct loop *loop, char *const *operands,
		    struct error *error);

tool_fn tool_fsck, tool_export, tool_prove_dead, tool_rebuild;

/* A store that is open for reading only. */
struct inspection {
	struct pg_service service; /* only its store and its PGs */
	FILE *report;		   /* for findings, or NULL */
	uint64_t findings;
};

int inspection_open(struct inspection *inspection, const struct daemon_setup *setup,
		    struct error *error);
/* As a start does. */
void inspection_load_pgs(struct inspection *inspection);
void inspection_close(struct inspection *inspection);
void inspection_note(struct inspection *inspection, const char *finding);
