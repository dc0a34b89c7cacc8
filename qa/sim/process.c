/* Machines with their clocks, and processes with their loops. */
#include <stdio.h>

#include "qa/sim/world.h"

enum {
	FIRST_IP = 0x0a000001 /* 10.0.0.1 */
};
#define WALL_CLOCK_ORIGIN_NS SECONDS(1800000000)

static uint64_t read_clock(const struct sim_machine *machine)
{
	uint64_t elapsed_ns = machine->sim->now_ns - machine->read_at_ns;

	return machine->reading_ns + elapsed_ns * machine->rate / SIM_TRUE_RATE;
}

uint64_t sim_true_time(const struct sim_machine *machine, uint64_t reading_ns)
{
	if (reading_ns <= machine->reading_ns)
		return machine->read_at_ns;

	uint64_t ahead_ns = reading_ns - machine->reading_ns;

	if (!machine->rate || ahead_ns > UINT64_MAX / 2 / SIM_TRUE_RATE)
		return UINT64_MAX;
	return machine->read_at_ns + howmany(ahead_ns * SIM_TRUE_RATE, machine->rate);
}

/* A clock counts from the boot, so that it can read less than it did in an earlier one. */
static void boot(struct sim_machine *machine)
{
	struct sim *sim = machine->sim;

	machine->powered = true;
	sim_fill(sim, &machine->boot_id, sizeof(machine->boot_id));
	machine->reading_ns = sim_between(sim, SECONDS(1), SECONDS(1000));
	machine->read_at_ns = sim->now_ns;
	network_retry(sim);
}

struct sim_machine *sim_add_machine(struct sim *sim)
{
	INVARIANT(sim->machines.count < SIM_MAX_MACHINES);

	struct sim_machine *machine = NEW(struct sim_machine);

	machine->sim = sim;
	machine->index = sim->machines.count;
	machine->rate = SIM_TRUE_RATE;
	machine->wall_offset_ns = WALL_CLOCK_ORIGIN_NS;
	APPEND(sim->machines, machine);
	boot(machine);
	return machine;
}

addr_t sim_addr(const struct sim_machine *machine, uint16_t port)
{
	return addr_ipv4(FIRST_IP + machine->index, port);
}

void sim_jump_wall_clock(struct sim_machine *machine, int64_t by_ns)
{
	machine->wall_offset_ns += by_ns;
}

static void turn_no_later_than(struct sim_process *process, uint64_t at_ns)
{
	struct sim *sim = process->sim;

	if (process->dead || process->paused ||
	    (process->turn.slot && process->turn_at_ns <= at_ns))
		return;
	process->turn_at_ns = at_ns;
	sim_schedule(sim, &process->turn, at_ns - sim->now_ns);
}

void process_wake(struct sim_process *process)
{
	struct sim *sim = process->sim;
	uint64_t most_ns = sim->tuning.turn_ns;

	if (process->paused || (process->turn.slot && process->turn_at_ns <= sim->now_ns + most_ns))
		return;
	turn_no_later_than(process, sim->now_ns + sim_between(sim, most_ns / 10, most_ns));
}

void process_notice_requests(struct sim_process *process)
{
	uint64_t due_ns = sim_true_time(process->machine, io_next_deadline(&process->io));

	process->timers_seen = process->io.timers_started;
	if (due_ns <= process->sim->now_ns || !TAILQ_EMPTY(&process->io.tasks))
		process_wake(process);
	else if (due_ns != UINT64_MAX)
		turn_no_later_than(process, due_ns);
}

void sim_set_clock_rate(struct sim_machine *machine, unsigned rate)
{
	struct sim_process *process;

	machine->reading_ns = read_clock(machine);
	machine->read_at_ns = machine->sim->now_ns;
	machine->rate = rate;
	TAILQ_FOREACH(process, &machine->sim->living, link) {
		if (process->machine == machine)
			process_wake(process);
	}
}

static void run_turn(struct sim_event *event)
{
	struct sim_process *process = container_of(event, struct sim_process, turn);

	process->sim->current = process;
	network_signal_sockets(process);
	disk_complete_jobs(process);
	io_run_timers(&process->io);
	io_run_tasks(&process->io);
	process->sim->current = NULL;
	process_notice_requests(process);
	if (process->sim->watch)
		process->sim->watch(process->sim->watch_context, process);
}

void sim_watch_turns(struct sim *sim, void (*watch)(void *context, struct sim_process *process),
		     void *context)
{
	sim->watch = watch;
	sim->watch_context = context;
}

static uint64_t process_now(struct io *io)
{
	return read_clock(process_of(io)->machine);
}

static uint64_t process_wall_clock(struct io *io)
{
	return process_of(io)->machine->wall_offset_ns + process_of(io)->sim->now_ns;
}

static void process_random(struct io *io, void *data, size_t length)
{
	sim_fill(process_of(io)->sim, data, length);
}

static const struct io_ops simulated_ops = {
	.now = process_now,
	.wall_clock = process_wall_clock,
	.random = process_random,
	.listen = network_listen,
	.accept = network_accept,
	.connect = network_connect,
	.receive = network_receive,
	.send = network_send,
	.close_socket = network_close,
	.open_file = disk_open,
	.submit = disk_submit,
	.perform = disk_perform,
	.close_file = disk_close,
	.probe_lock = disk_probe_lock,
	.work = disk_work,
	.open_kv = memory_kv_open,
};

struct sim_process *sim_spawn(struct sim_machine *machine, const char *name)
{
	struct sim_process *process = NEW(struct sim_process);

	if (!machine->powered)
		boot(machine);
	io_init(&process->io, &simulated_ops, "simulated");
	process->sim = machine->sim;
	process->machine = machine;
	snprintf(process->name, sizeof(process->name), "%s", name);
	process->turn.fire = run_turn;
	TAILQ_INIT(&process->ready_sockets);
	TAILQ_INIT(&process->running);
	TAILQ_INIT(&process->finished);
	TAILQ_INSERT_TAIL(&machine->sim->living, process, link);
	return process;
}

struct io *sim_io(struct sim_process *process)
{
	return &process->io;
}

const char *sim_name(const struct sim_process *process)
{
	return process->name;
}

struct sim_machine *sim_machine_of(const struct sim_process *process)
{
	return process->machine;
}

unsigned sim_open_handles(const struct sim_process *process)
{
	return process->open_handles;
}

void sim_pause(struct sim_process *process)
{
	process->paused = true;
	sim_unschedule(process->sim, &process->turn);
}

void sim_resume(struct sim_process *process)
{
	process->paused = false;
	process_wake(process);
}

void sim_kill(struct sim_process *process)
{
	struct sim *sim = process->sim;

	INVARIANT(sim->current != process);
	if (process->dead)
		return;
	disk_end_process(process);
	process->dead = true;
	network_end_process(process);
	sim_unschedule(sim, &process->turn);
	TAILQ_REMOVE(&sim->living, process, link);
	TAILQ_INSERT_TAIL(&sim->dead, process, link);
}

void sim_power_off(struct sim_machine *machine)
{
	struct sim_process *process, *next;

	machine->powered = false;
	TAILQ_FOREACH_SAFE(process, &machine->sim->living, link, next) {
		if (process->machine == machine)
			sim_kill(process);
	}
	disk_lose_power(machine);
}
