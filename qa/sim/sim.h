/*
 * A simulated world behind io.h and kv.h: machines, their processes, a network and disks, all on
 * the calling thread and all decided by one seed. Time passes only between callbacks.
 *
 *	struct sim *sim = sim_new(seed);
 *	struct sim_process *process = sim_spawn(sim_add_machine(sim), "osd.0");
 *	struct thing *thing = thing_create(sim_io(process));
 *	sim_run_until(sim, thing_is_ready, thing, SECONDS(5));
 *	sim_kill(process);
 *	thing_destroy(thing);
 *	sim_free(sim);
 */
#pragma once

#include "common/io/io.h"

struct sim;
struct sim_machine;
struct sim_process;

/* Each delay is drawn between a tenth of its figure and all of it. Change these at any time. */
struct sim_tuning {
	uint64_t turn_ns; /* from an event to the turn of the loop that sees it */
	uint64_t network_ns, disk_ns, work_ns;
	unsigned straggler_percent; /* of those three delays, which are then 20 times as long */
	unsigned short_transfer_percent;
	unsigned cache_miss_percent; /* of reads that are cached_only */
	uint32_t socket_buffer_bytes;
};

struct sim *sim_new(uint64_t seed);
/* Frees all machines and processes, and what they left open. Destroy what runs on them first. */
void sim_free(struct sim *sim);
struct sim_tuning *sim_tuning(struct sim *sim);

/* Chance, from the seed. */
uint64_t sim_below(struct sim *sim, uint64_t bound);
uint64_t sim_between(struct sim *sim, uint64_t least, uint64_t most);
bool sim_chance(struct sim *sim, unsigned percent);

/* True time, from 0. No process can read it. */
uint64_t sim_now(const struct sim *sim);
/* Runs the next event. Returns false if nothing is left to happen. */
bool sim_step(struct sim *sim);
void sim_run_for(struct sim *sim, uint64_t duration_ns);
/* Tests the condition before each event. Returns false if it did not hold within the limit. */
bool sim_run_until(struct sim *sim, bool (*holds)(void *context), void *context, uint64_t limit_ns);
/* The same for a flag that a callback sets. */
bool sim_run_until_set(struct sim *sim, const bool *flag, uint64_t limit_ns);
/* The process whose callback is running, or NULL. */
struct sim_process *sim_current(const struct sim *sim);
/* Has `watch` called after each turn of any process's loop. It may kill that process. */
void sim_watch_turns(struct sim *sim, void (*watch)(void *context, struct sim_process *process),
		     void *context);
/* A digest of every event so far, and of every byte sent if `sim_digest_traffic` was called. */
uint64_t sim_digest(const struct sim *sim);
void sim_digest_traffic(struct sim *sim);

/* A callback in true time, outside any process. It starts zeroed but for its function. */
struct sim_event {
	void (*fire)(struct sim_event *event);
	uint32_t slot; /* 0 unless it is scheduled */
};
/* Scheduling an event again moves it. */
void sim_schedule(struct sim *sim, struct sim_event *event, uint64_t delay_ns);
void sim_unschedule(struct sim *sim, struct sim_event *event);

/* Machines. Each has one IP address, and a clock with an origin of its own that runs true. */
enum {
	SIM_MAX_MACHINES = 64,
	SIM_TRUE_RATE = 1000
};
struct sim_machine *sim_add_machine(struct sim *sim);
/* A process can listen only on this IP address or on the wildcard. */
addr_t sim_addr(const struct sim_machine *machine, uint16_t port);
/* In thousandths of true time. At 0 the clock stands still, and no timer comes due. */
void sim_set_clock_rate(struct sim_machine *machine, unsigned rate);
void sim_jump_wall_clock(struct sim_machine *machine, int64_t by_ns);
/* The true time at which the machine's clock, at its present rate, reads `reading_ns`. */
uint64_t sim_true_time(const struct sim_machine *machine, uint64_t reading_ns);
/*
 * Kills its processes without a word to their peers, and drops or tears each write that was not
 * synced. The machine is silent until it next spawns a process, and then has a new boot id.
 */
void sim_power_off(struct sim_machine *machine);

/* Processes. One stays in memory, with its io, until sim_free. */
struct sim_process *sim_spawn(struct sim_machine *machine, const char *name);
struct io *sim_io(struct sim_process *process);
const char *sim_name(const struct sim_process *process);
struct sim_machine *sim_machine_of(const struct sim_process *process);
/* As SIGSTOP and SIGCONT: the kernel goes on accepting connections and taking bytes. */
void sim_pause(struct sim_process *process);
void sim_resume(struct sim_process *process);
/*
 * As SIGKILL: halts the io, and closes or resets its connections. Unsynced writes stay visible and
 * unsynced. A worker may get part-way. Writes in flight may land later, and hold the file's lock
 * until then: a successor's open can give -EWOULDBLOCK until some time has passed. It must not be
 * called from a callback of the process. Killing the dead does nothing.
 */
void sim_kill(struct sim_process *process);
/* Sockets, files, stores and snapshots that it has not closed, for finding leaks. */
unsigned sim_open_handles(const struct sim_process *process);

/* The network. A link is one direction between two machines. */
enum sim_link {
	SIM_LINK_OPEN,
	SIM_LINK_CUT,	     /* bytes and connects wait, and flow once it is open again */
	SIM_LINK_REFUSE,     /* connects are refused, and a connection that sends is reset */
	SIM_LINK_SMALL_ONLY, /* cut for a connection from its first transfer of over 1400 bytes */
};
void sim_set_link(struct sim_machine *from, struct sim_machine *to, enum sim_link link);
void sim_delay_link(struct sim_machine *from, struct sim_machine *to, uint64_t extra_ns);
/*
 * Cuts the link for some connections only: those whose first bytes have, at `offset` (below 8), a
 * number whose bit is in `values`. No values end it.
 */
void sim_hold_connections(struct sim_machine *from, struct sim_machine *to, unsigned offset,
			  uint8_t values);
/* Opens every link and ends every extra delay. */
void sim_heal_network(struct sim *sim);
/* Resets each connection between two machines with this chance. Bytes on their way are lost. */
void sim_reset_connections(struct sim_machine *a, struct sim_machine *b, unsigned percent);
/* Once `bytes` more have arrived over the link, resets the connection that carries the next. */
void sim_reset_after(struct sim_machine *from, struct sim_machine *to, uint64_t bytes);
/* Once `bytes` more have arrived over the link, inverts the next. */
void sim_corrupt_after(struct sim_machine *from, struct sim_machine *to, uint64_t bytes);

/* Disks. Files and key-value stores belong to a machine, and are named by any path. */
enum {
	SIM_KV_WRITE = IO_ALLOCATE + 1 /* counts as an io_disk_op below */
};
/* While it hangs, no request of the process completes and none of its workers runs. */
void sim_hang_disk(struct sim_process *process, bool hung);
void sim_delay_disk(struct sim_process *process, uint64_t extra_ns);
/* Of the process's requests whose op is in `ops` (1 << op), lets `after` pass and fails `count`. */
struct sim_disk_failure {
	unsigned ops, after, count;
	int error; /* negative */
};
void sim_fail_disk(struct sim_process *process, struct sim_disk_failure failure);
/* The same for its next flush or durable write, whose data then shows until the power fails. */
void sim_fail_flush(struct sim_process *process);
/* Until this is called, the machine's file system tells no size. Only files use it up. */
#define SIM_RESERVE_BYTES MIB(128)
void sim_set_free_space(struct sim_machine *machine, uint64_t bytes);
/*
 * So many percent of the process's reads and writes from byte `from` of a file on go wrong: they
 * are corrupted or misdirected, a write is lost, or a read meets rot, EIO or a bad sector.
 */
void sim_decay_disk(struct sim_process *process, uint64_t from, unsigned percent);
/* The process cannot read that block of its file until it has written it. */
void sim_break_sector(struct sim_process *process, uint64_t offset);
/* From now on the process gets EIO for every read of a key-value store. */
void sim_break_index(struct sim_process *process);
/* These two act on the bytes that a read would see, at any alignment. The file must exist. */
void sim_flip_bytes(struct sim_machine *machine, const char *path, uint64_t offset, size_t length);
void sim_peek(struct sim_machine *machine, const char *path, uint64_t offset, size_t length,
	      void *to);
/* Removes the files and stores whose paths start with `prefix`, or none and gives -EBUSY. */
int sim_wipe(struct sim_machine *machine, const char *prefix);
