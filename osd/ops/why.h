/* The PG command `why`. */
#pragma once

#include <jansson.h>

#include "osd/ops/pg.h"

/* Gives a list of sentences. With `key`, they are those that concern that object. */
int why_command(struct pg *pg, json_t *command, json_t **output, struct error *error);
