/* The OSDMap and the increments that lead from one epoch to the next. Pure. */
#pragma once

#include "common/base/settings.h"
#include "common/msg/mon_messages.h"

enum {
	WEIGHT_ONE = 0x10000,
	MAX_POOL_PGS = 65536,
	MAX_BLOCKLISTINGS = 16384,
	MAX_REVOCATIONS = 4096,
	MAX_POOL_SNAPS = 4096,
	MAX_LABEL_BYTES = 128
};

#define OSD_INFO_FIELDS(F, T)                                                             \
	F(T, osd_id, osd)                                                                 \
	F(T, flag, exists)                                                                \
	F(T, flag, up)                                                                    \
	F(T, flag, in)                                                                    \
	F(T, flag, auto_out)	  /* marked out for being down, so a boot marks it in */  \
	F(T, uint32, weight)	  /* WEIGHT_ONE is a TiB */                               \
	F(T, uint32, size_weight) /* the weight that its size gives it */                 \
	F(T, bytes, host)                                                                 \
	F(T, bytes, rack)                                                                 \
	F(T, epoch, up_from) /* its latest boot */                                        \
	F(T, epoch, up_thru) /* it was alive, and wanted to activate PGs, then */         \
	F(T, epoch, down_at)                                                              \
	F(T, epoch, dead_epoch) /* it is known to have stopped serving by then */         \
	F(T, epoch, lost_at)	/* an operator gave up on what it stored before */        \
	F(T, addr, addr)                                                                  \
	F(T, uint64, boot_nonce)                                                          \
	F(T, uint64, store_id)	 /* changes when the OSD is wiped */                      \
	F(T, uint64, store_runs) /* processes that have booted from that store */         \
	F(T, lock_site, lock)                                                             \
	F(T, uint32, discount) /* what an operator took off size_weight, of WEIGHT_ONE */ \
	F(T, flag, noout)      /* it stays in, however long it is down */                 \
	F(T, flag, retired)    /* the store `store_id` may not boot again */
CODEC_STRUCT(osd_info, OSD_INFO_FIELDS);

/* Down is an opinion. Dead is a proof that the latest incarnation serves nothing. */
static inline bool osd_is_dead(const osd_info_t *osd)
{
	return osd->dead_epoch > osd->up_from;
}

enum failure_domain {
	DOMAIN_HOST,
	DOMAIN_RACK,
	DOMAIN_OSD
};

/* A pool keeps the kind of its first snapshot. */
enum snap_mode {
	SNAPS_NONE,
	SNAPS_POOL,
	SNAPS_SELF_MANAGED
};

/* A self-managed one has only an id. */
#define SNAPSHOT_FIELDS(F, T) \
	F(T, uint64, id)      \
	F(T, bytes, name)     \
	F(T, uint64, created_ns)
CODEC_STRUCT(snapshot, SNAPSHOT_FIELDS);

/* Removed snapshots are not listed: they are the other ids up to `seq`. */
#define POOL_SNAPS_FIELDS(F, T)                                          \
	F(T, uint8, mode)                                                \
	F(T, uint64, seq)	  /* the newest id that was given out */ \
	F(T, snapshot_list, live) /* sorted by id */
CODEC_STRUCT(pool_snaps, POOL_SNAPS_FIELDS);

/* It never falls, so it tells whether there is anything new to trim. */
static inline uint64_t snaps_removed(const pool_snaps_t *snaps)
{
	return snaps->seq - snaps->live.count;
}

/* 0 is no limit. The monitors set `reached` from the OSDs' reports. */
#define POOL_QUOTA_FIELDS(F, T)   \
	F(T, uint64, max_bytes)   \
	F(T, uint64, max_objects) \
	F(T, flag, reached)
CODEC_STRUCT(pool_quota, POOL_QUOTA_FIELDS);

#define POOL_INFO_FIELDS(F, T)                                            \
	F(T, uint32, id) /* from 1, and never used again */               \
	F(T, bytes, name)                                                 \
	F(T, epoch, created)                                              \
	F(T, uint32, pg_count)                                            \
	F(T, uint8, size)                                                 \
	F(T, uint8, min_size)                                             \
	F(T, bytes, applications) /* JSON, or nothing */                  \
	F(T, uint8, failure_domain)                                       \
	F(T, flag, confirm_reads) /* for hosts whose clocks can stop */   \
	F(T, bytes, queue)	  /* that its background work asks for */ \
	F(T, pool_quota, quota)                                           \
	F(T, pool_snaps, snaps)
CODEC_STRUCT(pool_info, POOL_INFO_FIELDS);

#define CLUSTER_INFO_FIELDS(F, T)                                                      \
	F(T, guid, fsid)                                                               \
	F(T, uint32, last_pool)                                                        \
	F(T, addr_list, mons) /* those that vote */                                    \
	F(T, cluster_setting_list, settings)                                           \
	F(T, epoch, restored_at) /* the first after the monitors were last restored */ \
	F(T, uint32, ticket_generation)                                                \
	F(T, uint64, read_lease_max_ns) /* no grant is longer; it never falls */       \
	F(T, flag, noout)		/* as for an OSD, for all of them */
CODEC_STRUCT(cluster_info, CLUSTER_INFO_FIELDS);

/* A client whose requests the OSDs refuse. */
#define BLOCKLISTING_FIELDS(F, T) \
	F(T, uint64, instance)    \
	F(T, epoch, since)        \
	F(T, uint64, duration_ns)
CODEC_STRUCT(blocklisting, BLOCKLISTING_FIELDS);

/* The tickets with this serial are void. It leaves the map when they have expired. */
#define REVOCATION_FIELDS(F, T) \
	F(T, uint64, serial)    \
	F(T, uint32, generation) /* of the newest */
CODEC_STRUCT(revocation, REVOCATION_FIELDS);

/* The copy that hashing gives to `from` is placed on `to`. */
#define PG_EXCEPTION_FIELDS(F, T) \
	F(T, pg_id, pg)           \
	F(T, osd_id, from)        \
	F(T, osd_id, to)
CODEC_STRUCT(pg_exception, PG_EXCEPTION_FIELDS);

/* One allocation, for free(), which never changes. */
#define OSDMAP_FIELDS(F, T)                                                                  \
	F(T, epoch, epoch)                                                                   \
	F(T, epoch, layout_epoch) /* the last in which placement_compute's inputs changed */ \
	F(T, cluster_info, cluster)                                                          \
	F(T, osd_info_list, osds)	    /* indexed by id */                              \
	F(T, pool_info_list, pools)	    /* sorted by id */                               \
	F(T, revocation_list, revocations)  /* sorted by serial */                           \
	F(T, pg_temp_list, pg_temps)	    /* sorted by PG */                               \
	F(T, pg_exception_list, exceptions) /* sorted by PG, then by `from` */               \
	F(T, blocklisting_list, blocklist)  /* sorted by instance */
CODEC_STRUCT(osdmap, OSDMAP_FIELDS);

/* Each item replaces the one with its id. A pg_temp without OSDs is removed. */
#define OSDMAP_INCREMENT_FIELDS(F, T)                                                 \
	F(T, epoch, epoch)                                                            \
	F(T, cluster_info, cluster)                                                   \
	F(T, osd_info_list, osds)                                                     \
	F(T, pool_info_list, pools)                                                   \
	F(T, uint32_list, removed_pools)                                              \
	F(T, uint64_list, revoked)                                                    \
	F(T, pg_temp_list, pg_temps)                                                  \
	F(T, pg_exception_list, exceptions) /* one that leads to NO_OSD is removed */ \
	F(T, blocklisting_list, blocklist)  /* one without a duration is removed */
CODEC_STRUCT(osdmap_increment, OSDMAP_INCREMENT_FIELDS);

/* These check what they are given, and return 0, -EBADMSG or -ENOMEM. A zeroed map is epoch 0. */
int osdmap_decode(bytes_t encoded, osdmap_t **map);
int osdmap_apply(const osdmap_t *map, const osdmap_increment_t *increment, osdmap_t **next);
int osdmap_apply_encoded(const osdmap_t *map, bytes_t increment, osdmap_t **next);
/* Gives the newest map of a whole history. */
int osdmap_replay(const mon_maps_t *history, osdmap_t **newest);

/* NULL if there is no such thing. */
const osd_info_t *osdmap_osd(const osdmap_t *map, osd_id_t osd);
const pool_info_t *osdmap_pool(const osdmap_t *map, uint32_t pool);
const pool_info_t *osdmap_pool_named(const osdmap_t *map, bytes_t name);
const pg_temp_t *osdmap_pg_temp(const osdmap_t *map, pg_id_t pg);
const blocklisting_t *osdmap_blocklisting(const osdmap_t *map, uint64_t instance);
const snapshot_t *snaps_find(const pool_snaps_t *snaps, uint64_t id);
const snapshot_t *snaps_find_named(const pool_snaps_t *snaps, bytes_t name);

bool osdmap_revokes(const osdmap_t *map, uint64_t serial);
static inline bool tickets_expired(const osdmap_t *map, uint32_t generation)
{
	return map->cluster.ticket_generation > (uint64_t)generation + 1;
}

/* Those of one PG, borrowed from the map. */
pg_exception_list_t osdmap_exceptions(const osdmap_t *map, pg_id_t pg);
/* As osdmap_osd, but also what is remembered of one that was removed. */
const osd_info_t *osdmap_past_osd(const osdmap_t *map, osd_id_t osd);
/* An OSD with such a store ends, and gives this reason. */
#define STORE_IS_RETIRED "`osd rm` or `osd replace` has retired this store; only a new one can join"
bool osdmap_has_retired(const osdmap_t *map, osd_id_t osd, uint64_t store_id);

bool osdmap_is_up(const osdmap_t *map, osd_id_t osd);
/* Whether this very incarnation is up. */
bool osdmap_is_current(const osdmap_t *map, incarnation_t who);
