#include "mon/prober.h"

#define PROBE_INTERVAL_NS MILLISECONDS(10)

static void run_batch(struct io_work *work)
{
	struct prober *prober = container_of(work, struct prober, work);

	FOR_EACH(probe, prober->batch)
		probe->result = io_probe_lock(prober->io, probe->site);
}

static void clear_batch(struct prober *prober)
{
	FOR_EACH(probe, prober->batch)
		free(probe->site);
	prober->batch.count = 0;
}

static struct suspect *find_suspect(struct prober *prober, osd_id_t osd)
{
	FOR_EACH(suspect, prober->suspects)
		if (suspect->who.osd == osd)
			return suspect;
	return NULL;
}

static void dismiss(struct prober *prober, struct suspect *suspect)
{
	*suspect = prober->suspects.items[--prober->suspects.count];
}

static void batch_done(struct io_work *work)
{
	struct prober *prober = container_of(work, struct prober, work);
	uint64_t now_ns = io_now(prober->io);

	FOR_EACH(probe, prober->batch) {
		struct suspect *suspect = find_suspect(prober, probe->target.osd);

		if (suspect && suspect->who.up_from == probe->target.up_from &&
		    (probe->result != -EWOULDBLOCK || now_ns >= suspect->until_ns))
			dismiss(prober, suspect);
		if (!probe->result)
			prober->found_dead(prober->owner, probe->target);
	}
	clear_batch(prober);
	if (prober->suspects.count)
		io_timer_start(prober->io, &prober->timer, PROBE_INTERVAL_NS);
}

static void start_batch(struct io_timer *timer)
{
	struct prober *prober = container_of(timer, struct prober, timer);

	for (uint32_t i = prober->suspects.count; i--;) {
		struct suspect *suspect = &prober->suspects.items[i];
		const osd_info_t *info = osdmap_osd(*prober->map, suspect->who.osd);

		if (!info || info->up_from != suspect->who.up_from || osd_is_dead(info))
			dismiss(prober, suspect);
		else
			APPEND(prober->batch,
			       (struct probe){
				       .target = suspect->who,
				       .site = must(codec_clone(&lock_site_codec, &info->lock)) });
	}
	if (!prober->batch.count)
		return;
	prober->work = (struct io_work){ .run = run_batch, .done = batch_done };
	io_work(prober->io, &prober->work);
}

void prober_suspect(struct prober *prober, incarnation_t who, uint64_t duration_ns)
{
	struct suspect *known = find_suspect(prober, who.osd);
	uint64_t until_ns = io_now(prober->io) + duration_ns;

	if (known) {
		*known = (struct suspect){ who, MAX(known->until_ns, until_ns) };
		return;
	}
	APPEND(prober->suspects, (struct suspect){ who, until_ns });
	prober->timer.fire = start_batch;
	if (!prober->batch.count)
		io_timer_start(prober->io, &prober->timer, 0);
}

void prober_free(struct prober *prober)
{
	io_timer_stop(prober->io, &prober->timer);
	clear_batch(prober);
	free(prober->batch.items);
	free(prober->suspects.items);
}
