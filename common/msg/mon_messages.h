/*
 * Between the leading monitor and its clients, OSDs among them. Nothing here is resent by the
 * messenger: after a new session, and every so often, a sender repeats what it still wants.
 */
#pragma once

#include "common/base/addr.h"
#include "common/base/ids.h"
#include "common/msg/activity.h"

/* Opens a session. A client's instance is a keyed hash of its name and nonce. */
#define MON_HELLO_FIELDS(F, T)                                                 \
	F(T, secret, nonce)                                                    \
	F(T, epoch, have)                                                      \
	F(T, epoch, restored_at)  /* as that map has it */                     \
	F(T, epoch, remembered)	  /* the newest that an OSD could hand back */ \
	F(T, uint32, last_pool)	  /* as that one has it */                     \
	F(T, flag, wants_history) /* every map that is kept, and not just the newest */
CODEC_STRUCT(mon_hello, MON_HELLO_FIELDS);

enum welcome_hindrance {
	HINDRANCE_NONE,
	HINDRANCE_RESTORING,
	HINDRANCE_WANTS_MAPS, /* restoring, and the OSD should answer with all that it remembers */
	HINDRANCE_OUTDATED,   /* the OSD remembers epochs or pools that the monitors lack */
	HINDRANCE_DISOWNED    /* the OSD has a map that restored monitors did not get back */
};

/* Only the leader accepts. Another monitor names the leader, if it knows one. */
#define MON_WELCOME_FIELDS(F, T)  \
	F(T, flag, accepted)      \
	F(T, addr, leader)        \
	F(T, uint8, hindrance)    \
	F(T, guid, fsid)          \
	F(T, uint64, instance)    \
	F(T, uint32, tree_fanout) \
	F(T, secret, tree_key) /* for an OSD: what is relayed in this session is tagged with it */
CODEC_STRUCT(mon_welcome, MON_WELCOME_FIELDS);

/* The leader echoes it. Silence ends the session. With it, both ends check on the tree. */
#define MON_PING_FIELDS(F, T)                                                              \
	F(T, uint64, sequence)                                                             \
	F(T, epoch, up_from)                                                               \
	F(T, epoch, have)                                                                  \
	F(T, flag, missed_maps)	    /* a relayed map did not follow the one that it has */ \
	F(T, uint64_list, reported) /* in the echo: the last report taken, by kind */
CODEC_STRUCT(mon_ping, MON_PING_FIELDS);

/* An encoded map, unless the increments follow what the receiver has; then encoded increments. */
#define MON_MAPS_FIELDS(F, T)                                                              \
	F(T, epoch, oldest)                                                                \
	F(T, epoch, newest)                                                                \
	F(T, bytes, full)                                                                  \
	F(T, epoch, after) /* what the increments follow; a relay may have brought some */ \
	F(T, bytes_list, increments)
CODEC_STRUCT(mon_maps, MON_MAPS_FIELDS);

/* What a connection proves itself with: a TLS identity and its pre-shared key. */
#define CREDENTIAL_FIELDS(F, T) \
	F(T, bytes, identity)   \
	F(T, secret, key)
CODEC_STRUCT(credential, CREDENTIAL_FIELDS);

#define OSD_TICKET_FIELDS(F, T) \
	F(T, osd_id, osd)       \
	F(T, credential, credential)
CODEC_STRUCT(osd_ticket, OSD_TICKET_FIELDS);

/* Sent unasked, ahead of the map that first needs them. */
#define MON_TICKETS_FIELDS(F, T) F(T, osd_ticket_list, tickets)
CODEC_STRUCT(mon_tickets, MON_TICKETS_FIELDS);

/* A JSON object with a "prefix". A resend of a command that changed the map gets the same answer.
 */
#define MON_COMMAND_FIELDS(F, T) \
	F(T, uint64, tid)        \
	F(T, private_bytes, json)
CODEC_STRUCT(mon_command, MON_COMMAND_FIELDS);

/* Follows the maps up to `epoch`, which reflects the command. `output` is JSON. */
#define MON_COMMAND_REPLY_FIELDS(F, T) \
	F(T, uint64, tid)              \
	F(T, int32, result)            \
	F(T, epoch, epoch)             \
	F(T, bytes, status)            \
	F(T, private_bytes, output)
CODEC_STRUCT(mon_command_reply, MON_COMMAND_REPLY_FIELDS);

/* A JSON object with "service", "daemon", "metadata" and "status". It holds for the session. */
#define MON_SERVICE_FIELDS(F, T) F(T, bytes, json)
CODEC_STRUCT(mon_service, MON_SERVICE_FIELDS);
enum {
	MAX_SERVICE_BYTES = 64 << 10
};

/*
 * Repeated until a map shows the OSD up with this nonce, which is new for each incarnation. It is
 * ignored if the OSD booted after `epoch`, so a late repeat cannot revive an incarnation.
 */
#define OSD_BOOT_FIELDS(F, T)     \
	F(T, epoch, epoch)        \
	F(T, uint64, boot_nonce)  \
	F(T, addr, addr)          \
	F(T, uint64, store_id)    \
	F(T, uint64, store_runs)  \
	F(T, lock_site, lock)     \
	F(T, bytes, host)         \
	F(T, bytes, rack)         \
	F(T, uint64, total_bytes) \
	F(T, flag, rejoining) /* this process was up before, so it may have to back off */
CODEC_STRUCT(osd_boot, OSD_BOOT_FIELDS);

/* The OSD of each of the following is the session's. They count only while `up_from` is current. */

/* MarkMeDead: this incarnation serves nothing any more. Marks it down too, if it is up. */
#define OSD_MARK_ME_DEAD_FIELDS(F, T) F(T, epoch, up_from)
CODEC_STRUCT(osd_mark_me_dead, OSD_MARK_ME_DEAD_FIELDS);

/* An acting set to use in place of the up set, or none. */
#define PG_TEMP_FIELDS(F, T) \
	F(T, pg_id, pg)      \
	F(T, osd_id_list, osds)
CODEC_STRUCT(pg_temp, PG_TEMP_FIELDS);

/* What a primary needs in the map. A pg_temp counts only from the PG's present primary. */
#define OSD_ALIVE_FIELDS(F, T) \
	F(T, epoch, up_from)   \
	F(T, epoch, up_thru)   \
	F(T, pg_temp_list, pg_temps)
CODEC_STRUCT(osd_alive, OSD_ALIVE_FIELDS);

enum failure_kind {
	FAILURE_SILENT,	 /* no lease grant for the grace period */
	FAILURE_STALLED, /* it grants, but data sent to it does not arrive */
	FAILURE_REFUSED, /* ECONNREFUSED, which a firewall can say for a live OSD */
	FAILURE_DEAD,	 /* its store's lock was found free */
};

#define OSD_FAILURE_FIELDS(F, T)  \
	F(T, incarnation, target) \
	F(T, uint8, kind)
CODEC_STRUCT(osd_failure, OSD_FAILURE_FIELDS);

/*
 * All that the OSD holds against its peers now: what it leaves out is withdrawn, and so is all of
 * it when the session ends. FAILURE_DEAD is a proof, and counts even from an OSD that is not up.
 */
#define OSD_FAILURES_FIELDS(F, T)   \
	F(T, epoch, up_from)        \
	F(T, uint32, peers_watched) \
	F(T, osd_failure_list, failures)
CODEC_STRUCT(osd_failures, OSD_FAILURES_FIELDS);

/* X(name, text), as bits from the lowest. */
#define PG_STATES(X)                    \
	X(ACTIVE, "active")             \
	X(CLEAN, "clean")               \
	X(PEERING, "peering")           \
	X(ACTIVATING, "activating")     \
	X(PEERED, "peered")             \
	X(DOWN, "down")                 \
	X(INCOMPLETE, "incomplete")     \
	X(UNDERSIZED, "undersized")     \
	X(DEGRADED, "degraded")         \
	X(REMAPPED, "remapped")         \
	X(RECOVERING, "recovering")     \
	X(BACKFILLING, "backfilling")   \
	X(TOOFULL, "toofull")           \
	X(UNFOUND, "recovery_unfound")  \
	X(SCRUBBING, "scrubbing")       \
	X(DEEP, "deep")                 \
	X(INCONSISTENT, "inconsistent") \
	X(LAGGY, "laggy")               \
	X(WAIT, "wait")

enum {
#define X(name, text) PG_STATE_BIT_##name,
	PG_STATES(X)
#undef X
};
enum {
#define X(name, text) PG_STATE_##name = 1 << PG_STATE_BIT_##name,
	PG_STATES(X)
#undef X
};

/* Such as "active+clean", or "unknown" for none. */
enum {
	PG_STATE_TEXT_SIZE = 256
};
char *pg_state_format(uint32_t state, char text[PG_STATE_TEXT_SIZE]);

#define INTEGRITY_STAT_FIELDS(F, T)                                          \
	F(T, uint64, scrubbed_ns)                                            \
	F(T, uint64, deep_scrubbed_ns)                                       \
	F(T, flag, overdue)                                                  \
	F(T, flag, deep_overdue)                                             \
	F(T, uint64, repaired)	   /* copies of objects */                   \
	F(T, uint32, damaged)	   /* objects that have not been repaired */ \
	F(T, bytes, first_damaged) /* the name of one */
CODEC_STRUCT(integrity_stat, INTEGRITY_STAT_FIELDS);

#define PG_STAT_FIELDS(F, T)                                                      \
	F(T, pg_id, pg)                                                           \
	F(T, uint32, state)                                                       \
	F(T, epoch, last_epoch_clean) /* the report's epoch, while it is clean */ \
	F(T, eversion, last_update)                                               \
	F(T, uint64, objects)                                                     \
	F(T, uint64, bytes)                                                       \
	F(T, uint64, missing) /* copies of objects */                             \
	F(T, integrity_stat, integrity)                                           \
	F(T, uint64, unfound)                                                     \
	F(T, osd_id_list, blocked_by) /* whose answer, return, grant or death it waits for */
CODEC_STRUCT(pg_stat, PG_STAT_FIELDS);

/*
 * Every PG that the OSD leads as of `epoch`. Sent each second, and soon after a new map or a change
 * of state. The monitors keep every map from the oldest last_epoch_clean on: OSDs work out past
 * intervals from them.
 */
#define OSD_REPORT_FIELDS(F, T)                                                \
	F(T, epoch, up_from)                                                   \
	F(T, epoch, epoch)                                                     \
	F(T, bytes, version)                                                   \
	F(T, bytes, io_backend)                                                \
	F(T, uint64, total_bytes)                                              \
	F(T, uint64, used_bytes)                                               \
	F(T, uint64, slowest_disk_ns) /* one operation, in the last seconds */ \
	F(T, uint64_list, activity)                                            \
	F(T, uint32, slow_in_flight)                                           \
	F(T, slow_request_list, slow)                                          \
	F(T, pg_stat_list, pgs)                                                \
	F(T, osd_id_list, too_full) /* for a write that was refused lately */
CODEC_STRUCT(osd_report, OSD_REPORT_FIELDS);

/* X(constant, type) */
#define MON_MESSAGES(X)                         \
	X(MON_HELLO, mon_hello)                 \
	X(MON_WELCOME, mon_welcome)             \
	X(MON_PING, mon_ping)                   \
	X(MON_MAPS, mon_maps)                   \
	X(MON_TICKETS, mon_tickets)             \
	X(MON_COMMAND, mon_command)             \
	X(MON_COMMAND_REPLY, mon_command_reply) \
	X(MON_SERVICE, mon_service)             \
	X(OSD_BOOT, osd_boot)                   \
	X(OSD_MARK_ME_DEAD, osd_mark_me_dead)   \
	X(OSD_ALIVE, osd_alive)                 \
	X(OSD_FAILURES, osd_failures)           \
	X(OSD_REPORT, osd_report)
