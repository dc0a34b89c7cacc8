/* What the parts of the simulated world share. Its users need only sim.h. */
#pragma once

#include "qa/sim/sim.h"

/* Something to do to the byte that follows the next `bytes` on a link. */
struct tripwire {
	bool set;
	uint64_t bytes;
};

struct link {
	enum sim_link state;
	uint64_t extra_ns;
	struct tripwire reset, corrupt;
	uint8_t held_offset, held_values;
};

struct sim_machine {
	struct sim *sim;
	unsigned index;
	bool powered;
	guid_t boot_id;
	/* The clock read `reading_ns` at the true time `read_at_ns`. */
	uint64_t reading_ns, read_at_ns;
	unsigned rate;
	uint64_t wall_offset_ns;
	uint16_t last_port;
	bool has_file_system;
	uint64_t free_bytes;
	struct link links[SIM_MAX_MACHINES]; /* outgoing */
	LIST_HEAD(, disk_file) files;
	LIST_HEAD(, kv_store) stores;
};

/* A disk request or a piece of work, from its submission to its callback. */
struct job {
	struct sim_event event;
	struct sim_process *process;
	struct io_request *request;
	struct io_work *work;
	uint64_t writes_before; /* how many writes a flush covers */
	bool orphan;		/* a write that outlives its process, and owns its request */
	TAILQ_ENTRY(job) link;
};
TAILQ_HEAD(jobs, job);

struct decay {
	uint64_t from;
	unsigned percent, breaks;
	uint64_t bad_sectors[8]; /* offsets, or 0; a new one takes the place of the oldest */
};

struct sim_process {
	struct io io;
	struct sim *sim;
	struct sim_machine *machine;
	char name[32];
	bool dead, paused;
	unsigned open_handles;

	struct sim_event turn;
	uint64_t turn_at_ns, timers_seen;
	TAILQ_HEAD(, endpoint) ready_sockets;
	struct jobs running, finished;

	bool disk_hung, drops_failed_writes, index_broken;
	uint64_t disk_extra_ns;
	struct decay decay;
	struct sim_disk_failure disk_failure;
	bool dying; /* its last workers run, and only `changes_left` of their changes take effect */
	unsigned changes_left;

	TAILQ_ENTRY(sim_process) link;
};
TAILQ_HEAD(processes, sim_process);

struct agenda_entry {
	uint64_t at_ns, order;
	struct sim_event *event;
};

struct sim {
	struct sim_tuning tuning;
	uint64_t random_state, now_ns, digest, events_scheduled;
	bool digest_traffic;
	struct {
		struct agenda_entry *items;
		size_t count;
	} agenda; /* a binary heap, earliest first */
	struct {
		struct sim_machine **items;
		size_t count;
	} machines;
	struct processes living, dead;
	struct sim_process *current;
	void (*watch)(void *context, struct sim_process *process);
	void *watch_context;
	LIST_HEAD(, endpoint) listeners;
	TAILQ_HEAD(, connection) connections;
	LIST_HEAD(, file_handle) file_handles;
	LIST_HEAD(, kv_handle) kv_handles;
};

static inline struct sim_process *process_of(struct io *io)
{
	return container_of(io, struct sim_process, io);
}

/* sim.c */
void sim_fill(struct sim *sim, void *data, size_t length);
uint64_t sim_latency(struct sim *sim, uint64_t figure_ns);
void sim_mix_digest(struct sim *sim, uint64_t value);

/* process.c */
void process_wake(struct sim_process *process);
/* Sees to the tasks and timers that were started from outside the process's own turn. */
void process_notice_requests(struct sim_process *process);

/* network.c */
int network_listen(struct io *io, addr_t *addr, struct io_socket **socket);
int network_accept(struct io_socket *listener, addr_t *from, struct io_socket **socket);
int network_connect(struct io *io, const addr_t *from, const addr_t *to, struct io_socket **socket);
ssize_t network_receive(struct io_socket *socket, const struct iovec *iov, int count);
ssize_t network_send(struct io_socket *socket, const struct iovec *iov, int count);
void network_close(struct io_socket *socket);
void network_signal_sockets(struct sim_process *process);
void network_end_process(struct sim_process *process);
void network_retry(struct sim *sim);
void network_free(struct sim *sim);

/* disk.c */
int disk_open(struct io *io, const char *path, uint64_t create_size, struct io_file **file);
void disk_submit(struct io_request *request);
int disk_perform(struct io_request *request);
void disk_close(struct io_file *file);
int disk_probe_lock(struct io *io, const lock_site_t *site);
void disk_work(struct io *io, struct io_work *work);
/* Whether a request goes ahead. If it does not, `*result` is what its caller is told. */
bool disk_admits(struct sim_process *process, unsigned op, int *result);
/* decay.c. Has `perform` carry out the request, or something like it. */
void decay_apply(struct io_request *request, void (*perform)(struct io_request *request));
void disk_complete_jobs(struct sim_process *process);
void disk_end_process(struct sim_process *process);
void disk_lose_power(struct sim_machine *machine);
void disk_free(struct sim *sim);

/* memory_kv.c */
int memory_kv_open(struct io *io, const struct kv_config *config, struct kv **kv,
		   struct error *error);
bool memory_kv_in_use(struct sim_machine *machine, const char *prefix);
void memory_kv_wipe(struct sim_machine *machine, const char *prefix);
void memory_kv_free(struct sim *sim);

static inline bool path_starts_with(const char *path, const char *prefix)
{
	return strncmp(path, prefix, strlen(prefix)) == 0;
}
