/* Chance, true time and the agenda of events. */
#include "qa/sim/world.h"

enum {
	STRAGGLER_FACTOR = 20
};

struct sim *sim_new(uint64_t seed)
{
	struct sim *sim = NEW(struct sim);

	sim->random_state = mix64(seed);
	sim->tuning = (struct sim_tuning){
		.turn_ns = MICROSECONDS(20),
		.network_ns = MICROSECONDS(200),
		.disk_ns = MICROSECONDS(500),
		.work_ns = MILLISECONDS(1),
		.straggler_percent = 2,
		.short_transfer_percent = 5,
		.cache_miss_percent = 20,
		.socket_buffer_bytes = KIB(256),
	};
	TAILQ_INIT(&sim->living);
	TAILQ_INIT(&sim->dead);
	TAILQ_INIT(&sim->connections);
	return sim;
}

void sim_free(struct sim *sim)
{
	struct sim_process *process, *next;

	TAILQ_CONCAT(&sim->dead, &sim->living, link);
	network_free(sim);
	disk_free(sim);
	memory_kv_free(sim);
	TAILQ_FOREACH_SAFE(process, &sim->dead, link, next)
		free(process);
	FOR_EACH(machine, sim->machines)
		free(*machine);
	free(sim->machines.items);
	free(sim->agenda.items);
	free(sim);
}

struct sim_tuning *sim_tuning(struct sim *sim)
{
	return &sim->tuning;
}

static uint64_t draw(struct sim *sim)
{
	return mix64(sim->random_state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t sim_below(struct sim *sim, uint64_t bound)
{
	return (uint64_t)((unsigned __int128)draw(sim) * bound >> 64);
}

uint64_t sim_between(struct sim *sim, uint64_t least, uint64_t most)
{
	return least + sim_below(sim, most - least + 1);
}

bool sim_chance(struct sim *sim, unsigned percent)
{
	return percent && sim_below(sim, 100) < percent;
}

void sim_fill(struct sim *sim, void *data, size_t length)
{
	for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = draw(sim);

		memcpy((uint8_t *)data + done, &word, MIN(sizeof(word), length - done));
	}
}

uint64_t sim_latency(struct sim *sim, uint64_t figure_ns)
{
	if (sim_chance(sim, sim->tuning.straggler_percent))
		figure_ns *= STRAGGLER_FACTOR;
	return sim_between(sim, figure_ns / 10, figure_ns);
}

uint64_t sim_now(const struct sim *sim)
{
	return sim->now_ns;
}

struct sim_process *sim_current(const struct sim *sim)
{
	return sim->current;
}

void sim_mix_digest(struct sim *sim, uint64_t value)
{
	sim->digest = mix64(sim->digest + value);
}

uint64_t sim_digest(const struct sim *sim)
{
	return sim->digest;
}

void sim_digest_traffic(struct sim *sim)
{
	sim->digest_traffic = true;
}

static bool comes_before(const struct agenda_entry *a, const struct agenda_entry *b)
{
	return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->order < b->order;
}

static void place(struct sim *sim, size_t index, struct agenda_entry entry)
{
	sim->agenda.items[index] = entry;
	entry.event->slot = index + 1;
}

/* Puts the entry into the heap, given a hole at `index`. */
static void settle(struct sim *sim, size_t index, struct agenda_entry entry)
{
	const struct agenda_entry *heap = sim->agenda.items;

	while (index && comes_before(&entry, &heap[(index - 1) / 2])) {
		place(sim, index, heap[(index - 1) / 2]);
		index = (index - 1) / 2;
	}
	for (size_t child; (child = 2 * index + 1) < sim->agenda.count; index = child) {
		if (child + 1 < sim->agenda.count && comes_before(&heap[child + 1], &heap[child]))
			child++;
		if (!comes_before(&heap[child], &entry))
			break;
		place(sim, index, heap[child]);
	}
	place(sim, index, entry);
}

void sim_schedule(struct sim *sim, struct sim_event *event, uint64_t delay_ns)
{
	struct agenda_entry entry = { sim->now_ns + delay_ns, sim->events_scheduled++, event };

	if (!event->slot) {
		APPEND(sim->agenda, entry);
		event->slot = sim->agenda.count;
	}
	settle(sim, event->slot - 1, entry);
}

void sim_unschedule(struct sim *sim, struct sim_event *event)
{
	if (!event->slot)
		return;

	size_t index = event->slot - 1;

	event->slot = 0;
	if (index < --sim->agenda.count)
		settle(sim, index, sim->agenda.items[sim->agenda.count]);
}

static bool step_until(struct sim *sim, uint64_t end_ns)
{
	struct sim_process *process;

	TAILQ_FOREACH(process, &sim->living, link) {
		if (process->timers_seen != process->io.timers_started ||
		    !TAILQ_EMPTY(&process->io.tasks))
			process_notice_requests(process);
	}
	if (!sim->agenda.count || sim->agenda.items[0].at_ns > end_ns)
		return false;

	struct sim_event *event = sim->agenda.items[0].event;

	sim->now_ns = sim->agenda.items[0].at_ns;
	sim_mix_digest(sim, sim->now_ns);
	sim_unschedule(sim, event);
	event->fire(event);
	return true;
}

bool sim_step(struct sim *sim)
{
	return step_until(sim, UINT64_MAX);
}

bool sim_run_until(struct sim *sim, bool (*holds)(void *context), void *context, uint64_t limit_ns)
{
	uint64_t end_ns = sim->now_ns + limit_ns;

	while (!holds(context)) {
		if (!step_until(sim, end_ns)) {
			sim->now_ns = end_ns;
			return false;
		}
	}
	return true;
}

static bool is_set(void *flag)
{
	return *(const bool *)flag;
}

bool sim_run_until_set(struct sim *sim, const bool *flag, uint64_t limit_ns)
{
	return sim_run_until(sim, is_set, (void *)flag, limit_ns);
}

void sim_run_for(struct sim *sim, uint64_t duration_ns)
{
	sim_run_until_set(sim, &(bool){ false }, duration_ns);
}
