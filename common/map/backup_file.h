/* A backup of the monitors, as they write it and as the tool reads it. It holds every key. */
#pragma once

#include "common/base/ids.h"
#include "common/base/sealed.h"

#define MAX_BACKUP_BYTES MIB(64)

#define BACKUP_FIELDS(F, T)                                                  \
	F(T, guid, fsid)                                                     \
	F(T, epoch, epoch)                                                   \
	F(T, uint64, term)                                                   \
	F(T, secret_list, admin) /* the key of client.admin, if it exists */ \
	F(T, bytes, state)
CODEC_STRUCT(backup, BACKUP_FIELDS);

static const struct sealed_kind backup_kind UNUSED = { "backup of monitors", 1, &backup_codec };
