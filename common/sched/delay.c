/* Delay scheduling: an application holds out for a near source until it has missed enough offers.
 */
#include "common/sched/internal.h"

#define DEFAULT_DELAY 0.5

void delay_end(struct sched *sched, struct sched_app *app)
{
	if (app->delayed)
		TAILQ_REMOVE(&sched->delayed[app->allowed], app, delay_link);
	app->delayed = false;
}

static uint64_t offers_to_miss(const struct sched *sched, enum distance distance)
{
	const sched_config_t *config = sched->config;
	bool host = distance == DISTANCE_HOST;
	uint64_t offers = host ? config->host_delay_offers : config->rack_delay_offers;
	double part =
		setting_fraction(host ? config->host_delay : config->rack_delay, DEFAULT_DELAY);

	if (offers != UNSET)
		return MIN(offers, sched->live_nodes);
	return part > 0 ? (uint64_t)(part * sched->live_nodes + 1e-6) + 1 : 0;
}

/* Starts to count misses at its present distance, or at the next that has a delay. */
void delay_begin(struct sched *sched, struct sched_app *app)
{
	while (!app->delayed && app->allowed < DISTANCE_ANY) {
		app->relax_at = sched->offers + offers_to_miss(sched, app->allowed);
		app->delayed = app->relax_at > sched->offers;
		if (app->delayed)
			TAILQ_INSERT_TAIL(&sched->delayed[app->allowed], app, delay_link);
		else
			app->allowed++;
	}
}

void delay_reset(struct sched *sched, struct sched_app *app)
{
	delay_end(sched, app);
	app->allowed = DISTANCE_ANY;
	for (uint32_t i = 0; i < app->request.source_count; i++)
		app->allowed = MIN(app->allowed, app->request.sources[i].distance);
}

void sched_note_offer(struct sched *sched)
{
	sched->offers++;
}

bool delay_relax_one(struct sched *sched)
{
	for (enum distance distance = 0; distance < DISTANCE_ANY; distance++) {
		struct sched_app *app = TAILQ_FIRST(&sched->delayed[distance]);

		if (!app || app->relax_at > sched->offers)
			continue;
		delay_end(sched, app);
		app->allowed++;
		app_line_up(sched, app);
		return true;
	}
	return false;
}
