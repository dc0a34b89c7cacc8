/* The health checks. doc/health.md says when each holds. */
#pragma once

#define HEALTH_MAKE_ROOM "Delete data, add OSDs, or run `tenure balance`."
#define HEALTH_RAISE_QUOTA "Delete data, or run `tenure pool set-quota`."

/* X(name, is an error, what the summary counts, what it affects, what mends it) */
/* clang-format off */
#define HEALTH_CHECKS(X) \
	X(MON_DOWN, false, "monitors out of quorum", \
	  "Without a majority, no failure is handled and no client can connect.", \
	  "Start it, as with `systemctl start tenure-mon@X`, or mend its network. If its store is lost, `tenure mon rebuild X`.") \
	X(MON_RESTORING, true, "answers that restored monitors wait for", \
	  "No OSD can boot, and the map cannot change.", \
	  "Start the OSDs, or go on without them by `tenure mon resume --yes`.") \
	X(OSD_DOWN, false, "OSDs down", \
	  "Its PGs have a copy less until it returns or is out.", \
	  "Start it, as with `systemctl start tenure-osd@N`, or run `tenure osd out N`.") \
	X(OSD_BAD_LINK, false, "bad links between OSDs", \
	  "The PGs that they share stall until one is marked down.", \
	  "Check firewalls, MTU and loss; `tenure bench net osd.A osd.B` measures the link.") \
	X(OSD_BOOT_HELD, false, "OSDs held back for flapping", \
	  "Its PGs have a copy less meanwhile.", \
	  "Mend its network; `systemctl restart tenure-osd@N` has it rejoin at once.") \
	X(OSD_NOOUT, false, "noout flags set", \
	  "The copies of an OSD that stays down are not made again elsewhere.", \
	  "After the maintenance, `tenure osd unset noout [N]`.") \
	X(OSD_SLOW_DISK, false, "OSDs with a slow disk", \
	  "Writes to its PGs are as slow.", \
	  "Check the device, and if it is failing run `tenure osd drain N`.") \
	X(SLOW_OPS, false, "OSDs with slow requests", \
	  "Their clients wait.", \
	  "`tenure slow` and `tenure why PG` show what for.") \
	X(OSD_NEARFULL, false, "OSDs nearly full", \
	  "Backfill to it will stop soon, and then writes.", HEALTH_MAKE_ROOM) \
	X(OSD_BACKFILLFULL, false, "OSDs too full for backfill", \
	  "No PG moves to it.", HEALTH_MAKE_ROOM) \
	X(OSD_FULL, true, "OSDs full", \
	  "Writes to its PGs wait or fail. Reads and deletes work.", HEALTH_MAKE_ROOM) \
	X(POOL_NEAR_FULL, false, "pools near their quota", \
	  "Writes to it will stop soon.", HEALTH_RAISE_QUOTA) \
	X(POOL_FULL, false, "pools at their quota", \
	  "Writes to it wait or fail. Reads and deletes work.", HEALTH_RAISE_QUOTA) \
	X(POOL_TOO_FEW_DOMAINS, false, "pools with too few failure domains", \
	  "Its objects have fewer copies than they should.", \
	  "Add hosts, or run `tenure pool set POOL size N`.") \
	X(POOL_TOO_FEW_PGS, false, "pools with too few PGs", \
	  "OSDs fill unevenly, and few share a recovery.", \
	  "Run `tenure pool set POOL pgs N`.") \
	X(PG_AVAILABILITY, false, "PGs inactive", \
	  "Requests to them wait.", \
	  "If it lasts, start the OSDs that `tenure why PG` names.") \
	X(PG_DOWN, true, "PGs down or incomplete", \
	  "Requests to them wait, since the OSDs that are up may lack acknowledged writes.", \
	  "Start an OSD that `tenure why PG` names. `tenure osd lost N` goes on without it, and can lose writes.") \
	X(PG_DEGRADED, false, "PGs degraded", \
	  "Their objects survive fewer failures.", \
	  "Recovery mends it once enough OSDs are up; `tenure recovery status` shows how far it is.") \
	X(PG_TOO_FULL, false, "PGs whose copying waits for space", \
	  "They stay degraded or misplaced.", HEALTH_MAKE_ROOM) \
	X(PG_LAGGY, false, "PGs laggy", \
	  "Requests to them wait for a lease.", \
	  "It clears when the peer answers or is marked down, as by `tenure osd down N`.") \
	X(OBJECT_DAMAGED, true, "PGs with damage that is not repaired", \
	  "Reads of blocks that no OSD has fail with EIO.", \
	  "Start an OSD that had them, or write or remove what `tenure pg list-damaged PG` lists.") \
	X(PG_NOT_SCRUBBED, false, "PGs whose scrub is overdue", \
	  "Copies that differ go unnoticed.", \
	  "Make them active and recovered, then run `tenure pg scrub PG`.") \
	X(PG_NOT_DEEP_SCRUBBED, false, "PGs whose deep scrub is overdue", \
	  "Bad blocks go unnoticed while good copies remain to repair them from.", \
	  "Run `tenure pg scrub PG --deep`, or give scrubs a larger share with `tenure sched set`.") \
	X(OBJECT_UNFOUND, true, "PGs with unfound objects", \
	  "Requests for those objects wait.", \
	  "Start an OSD that may have them, or give them up with `tenure pg mark-unfound-lost`.") \
	X(RECOVERY_UNPLACED, false, "background jobs without a queue", \
	  "They run slowly.", \
	  "Run `tenure pool set POOL queue Q`, or change the rules with `tenure sched set`.") \
	X(OSDMAP_NOT_TRIMMED, false, "PGs that keep old maps from being trimmed", \
	  "The monitors' stores grow, and OSDs start more slowly.", \
	  "Make them clean; `tenure why PG` shows what is in the way.")
/* clang-format on */
