/*
 * The file `maps` in an OSD's folder: a copy of its history that is a second old at most. The OSD
 * never acts on it. It is for restored monitors, and tells the next start where the monitors are.
 */
#pragma once

#include "common/map/osdmap.h"
#include "osd/osd.h"

struct map_file;

/* It blocks. A file that is missing or damaged counts as empty, and a newer one is an error. */
int map_file_open(struct io *io, const char *folder, struct map_file **opened, struct error *error);
/* The newest map that it held when it was opened, or NULL. */
const osdmap_t *map_file_newest(const struct map_file *file);
/* Hands the OSD what the file held, and keeps the file up to date from now on. */
void map_file_follow(struct map_file *file, struct osd *osd);
/* Saves what is new. The io is halted, and the OSD, if any, not yet destroyed. */
void map_file_close(struct map_file *file);
