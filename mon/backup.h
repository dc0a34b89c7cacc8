/* Backups of the monitors' state, and new stores that are made from them. */
#pragma once

#include "common/map/backup_file.h"
#include "mon/state.h"
#include "mon/storage.h"

/* Appends a backup's file to `out`. */
void backup_encode(const struct state *state, uint64_t term, struct builder *out);
/* The same from a stopped monitor's folder, with all of its log, committed or not. It blocks. */
int backup_store(struct io *io, const char *folder, struct builder *out, struct error *error);

/* Makes the log of a monitor that is alone in its cluster, and that waits for the OSDs' maps. */
int backup_restore(bytes_t backup, const guid_t *fsid, const raft_member_t *self,
		   struct raft_log *log, struct error *error);
