/*
 * DRF's four properties, and the capacities, on random cases. Containers are indivisible, so the
 * properties that compare shares hold to within one or two of the largest.
 */
#include "qa/unit/sched/support/yard.h"

enum {
	CAPACITY = 100000,
	LARGEST = 500,
	MAX_USERS = 6,
	NODES = 5
};

static uint64_t draw(uint64_t *seed, uint64_t below)
{
	*seed += UINT64_C(0x9e3779b97f4a7c15);
	return mix64(*seed) % below;
}

static resources_t draw_size(uint64_t *seed, uint64_t most)
{
	resources_t size;

	FOR_EACH_RESOURCE(r)
		size.of[r] = 1 + draw(seed, most);
	return size;
}

static const resources_t total = { { CAPACITY, CAPACITY, CAPACITY, CAPACITY } };

static struct yard *share(const resources_t *sizes, uint64_t users)
{
	struct yard *yard = yard_open("", total);

	for (uint64_t i = 0; i < users; i++)
		yard_add(yard, (char[]){ (char)('a' + i), 0 }, sizes[i], CAPACITY);
	yard_run(yard);
	return yard;
}

/* The dominant share that tasks of that size could use of a bundle. */
static double worth(const resources_t *bundle, const resources_t *size)
{
	return resources_dominant_share(size, &total) / resources_dominant_share(size, bundle);
}

START_TEST(drf_is_efficient_envy_free_strategy_proof_and_no_worse_than_a_split)
{
	uint64_t seed = _i, users = 2 + draw(&seed, MAX_USERS - 1);
	double slack = (double)LARGEST / CAPACITY;
	resources_t sizes[MAX_USERS] = { 0 };

	for (uint64_t i = 0; i < users; i++)
		sizes[i] = draw_size(&seed, LARGEST);

	struct yard *yard = share(sizes, users);
	resources_t truth = sizes[0];
	double honest = worth(&yard->apps[0].used, &truth);

	for (uint64_t i = 0; i < users; i++) {
		double own = worth(&yard->apps[i].used, &sizes[i]);

		ck_assert(resources_lacking(&yard->sched->nodes.items[0]->used, &sizes[i],
					    &total) != RESOURCES);
		ck_assert_double_ge(own + slack, 1.0 / (double)users);
		/* Another may be a container ahead, and then get the rest that this one cannot use.
		 */
		for (uint64_t other = 0; other < users; other++)
			ck_assert_double_ge(own + 2 * slack,
					    worth(&yard->apps[other].used, &sizes[i]));
	}
	yard_close(yard);
	for (int lie = 0; lie < 4; lie++) {
		sizes[0] = draw_size(&seed, LARGEST);
		yard = share(sizes, users);
		ck_assert_double_le(worth(&yard->apps[0].used, &truth), honest + slack);
		yard_close(yard);
	}
}
END_TEST

static void submit_at_random(struct yard *yard, struct sched_app *app, uint64_t *seed)
{
	static const char *const queues[] = { "", "a", "p.b", "p.c", "p", "new" };
	sched_names_t names = { bytes_of_string(draw(seed, 2) ? "u" : "v"), bytes_of_string("g"),
				bytes_of_string(queues[draw(seed, ARRAY_SIZE(queues))]) };
	struct sched_request request = { .size = draw_size(seed, 40) };
	osd_id_t node = (osd_id_t)draw(seed, NODES);

	request.risk = draw(seed, RISKS);
	request.wanted = draw(seed, 6);
	for (uint64_t left = 1 + draw(seed, 3); left--;)
		request.nodes[request.node_count++] = node++ % NODES;
	for (uint64_t left = draw(seed, 3); left--;)
		request.sources[request.source_count++] =
			(struct sched_source){ node++ % NODES, draw(seed, 3) };
	sched_submit(yard->sched, app, &names, &request);
}

static void act_at_random(struct yard *yard, uint64_t *seed)
{
	static const char *const scripts[] = {
		"",
		"root fair_share_timeout=0; a minimum=30% min_share_timeout=0; p.b weight=3; p.c",
		"- default_policy=fair user_max_running_apps=4; a policy=fifo maximum=20%",
		"- default_policy=capacity capacity_preemption=true preemption_warning=1; a "
		"capacity=30; "
		"p capacity=70; p.b capacity=100 minimum_user_limit=10; p.c capacity=0",
	};
	struct sched_app *app = &yard->apps[draw(seed, yard->app_count)];
	uint64_t choice = draw(seed, 100);
	resources_t capacity = draw_size(seed, 200);

	if (choice < 30)
		submit_at_random(yard, app, seed);
	else if (choice < 60 && app->held)
		sched_release(yard->sched, TAILQ_FIRST(&app->containers));
	else if (choice >= 60 && choice < 65 && app->names)
		sched_finish(yard->sched, app);
	else if (choice >= 65 && choice < 75)
		sched_set_capacity(yard->sched, (osd_id_t)draw(seed, NODES), &capacity);
	else if (choice >= 75 && choice < 77)
		yard_configure(yard, scripts[draw(seed, ARRAY_SIZE(scripts))]);
	else if (choice >= 90)
		sched_tick(yard->sched, yard->now_ns += draw(seed, SECONDS(3)));
	else
		sched_note_offer(yard->sched);
}

/* Adds up the containers themselves. Only revoked ones may be over, and only until a new grant. */
static void check_node(const struct yard *yard, const struct sched_node *node, uint64_t old_grants)
{
	resources_t all = { 0 }, kept = { 0 }, none = { 0 };
	const struct sched_container *container;
	bool granted = false;

	for (const struct sched_app *app = yard->apps; app < yard->apps + yard->app_count; app++)
		TAILQ_FOREACH(container, &app->containers, link)
			for (uint32_t i = 0; i < container->part_count; i++) {
				if (container->parts[i].node != node)
					continue;
				resources_add(&all, &container->size, 1);
				resources_add(&kept, &container->size, !container->revoked);
				granted |= container->id > old_grants;
			}
	if (!resources_equal(&all, &node->used) ||
	    resources_lacking(&none, granted ? &all : &kept, &node->capacity) != RESOURCES)
		ck_abort_msg("node %d is over its capacity, or miscounted", node->id);
}

START_TEST(no_grant_ever_exceeds_a_capacity)
{
	uint64_t seed = _i;
	struct yard *yard = yard_open("", total);

	yard->app_count = 16;
	for (int step = 0; step < 2000; step++) {
		uint64_t grants = yard->sched->grants;

		act_at_random(yard, &seed);
		sched_run(yard->sched, yard->now_ns, draw(&seed, 12));
		FOR_EACH(node, yard->sched->nodes)
			if (*node)
				check_node(yard, *node, grants);
	}
	ck_assert_uint_gt(yard->sched->grants, 50);
	yard_close(yard);
}
END_TEST

START_TEST(the_order_of_siblings_is_total)
{
	uint64_t seed = _i;
	struct standing all[12];

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		struct contender contender = { .used = draw_size(&seed, 3) };

		contender.minimum = draw_size(&seed, 3);
		contender.weight = (double)draw(&seed, 3);
		all[i] = standing_of(&contender, &total, POLICY_DRF);
	}
	for (const struct standing *a = all; a < all + ARRAY_SIZE(all); a++)
		for (const struct standing *b = all; b < all + ARRAY_SIZE(all); b++)
			for (const struct standing *c = all; c < all + ARRAY_SIZE(all); c++)
				if (standing_compare(a, b) <= 0 && standing_compare(b, c) <= 0 &&
				    standing_compare(a, c) > 0)
					ck_abort();
}
END_TEST

UNIT_MAIN_ROUNDS(200, drf_is_efficient_envy_free_strategy_proof_and_no_worse_than_a_split,
		 no_grant_ever_exceeds_a_capacity, the_order_of_siblings_is_total)
