/* A setting applies or is refused, and a bad file is refused with its line and the reason. */
#include "qa/unit/sched/support/yard.h"

#define FAIR(body) "<allocations>\n" body "</allocations>"
#define QUEUE(body) FAIR("<queue name='a'>\n" body "</queue>")
#define PROPERTY(name, value)                                                  \
	"<property><name>yarn.scheduler.capacity." name "</name><value>" value \
	"</value></property>\n"
#define CAPACITY(body) "<configuration>\n" PROPERTY("root.queues", "a") body "</configuration>"

static const char *const refusals[][2] = {
	{ "a weight=-1", "weight cannot be '-1'" },
	{ "a weight=nan", "weight cannot be" },
	{ "a weight=0x10", "weight cannot be" },
	{ "a wieght=1", "there is no setting 'wieght'" },
	{ "a max_running_apps=0", "from 1 to" },
	{ "a max_running_apps=1.5", "whole number" },
	{ "a maximum=memory=0", "would stop recovery" },
	{ "a maximum=disk_ops=0,memory=8M", "would stop recovery" },
	{ "- host_delay=1 host_delay_offers=3", "both as a fraction and in offers" },
	{ "- rack_delay=1 rack_delay_offers=3", "both as a fraction and in offers" },
	{ "root policy=fair; a policy=fair minimum=disk_ops=5", "counts only memory" },
	{ "a minimum=5% min_share_timeout=1; a.b", "needs a leaf with a minimum" },
	{ "a minimum=50% maximum=10%", "minimum exceeds" },
	{ "a..b", "no queue name" },
	{ "a policy=fifo; a.b", "fifo is for leaves only" },
	{ "a policy=fair; a.b policy=drf", "a fair parent cannot have a drf child" },
	{ "a capacity=100", "needs a parent with the capacity policy" },
	{ "root weight=2", "the root has no siblings" },
	{ "- default_weight=2", "can have a default" },
	{ "- rules=specified", "rule 1: the last rule must never pass" },
	{ "- rules=user,default", "no later rule is reached" },
	{ "- rules=usr", "'usr' is no rule" },
	{ "<allocations>\n<queue>", "line 2: no element found" },
	{ "<!DOCTYPE a [<!ENTITY b 'c'>]><allocations/>", "line 1: a DOCTYPE" },
	{ "<html/>", "line 1: <html> is neither" },
	{ FAIR("<queue/>"), "line 2: <queue> needs a name" },
	{ FAIR("<queue name='a'/>\n<queue name='a'/>"), "line 3: queue root.a is given twice" },
	{ FAIR("<queue name='a' weight='2'/>"), "line 2: <queue> takes no attribute 'weight'" },
	{ QUEUE("<weight>heavy</weight>"), "line 3: weight cannot be 'heavy'" },
	{ QUEUE("<weight>1</weight>\n<weight>2</weight>"), "line 4: <weight> is given twice" },
	{ QUEUE("<minResources>10 mb, 2 vcores</minResources>"), "no vcores" },
	{ QUEUE("<aclSubmitApps>bob</aclSubmitApps>"), "line 3: queues have no access lists" },
	{ QUEUE("<reservation/>"), "line 3: <reservation> is not supported" },
	{ QUEUE("40"), "line 2: <queue> holds stray text" },
	{ QUEUE("<schedulingPolicy>fifo</schedulingPolicy><queue name='b'/>"),
	  "line 2: queue root.a: fifo" },
	{ FAIR("<queuePlacementPolicy>\n<rule name='user' create='false'/></queuePlacementPolicy>"),
	  "line 3: rule 1: the last" },
	{ CAPACITY(""), "line 2: queue root.a: its parent has the capacity policy" },
	{ CAPACITY(PROPERTY("root.a.capacity", "90")), "line 2: queue root: the capacities" },
	{ CAPACITY(PROPERTY("root.b.capacity", "0")), "line 3: yarn.scheduler.capacity.root.b" },
	{ CAPACITY(PROPERTY("root.a.state", "STOPPED")), "can only be RUNNING" },
	{ CAPACITY(PROPERTY("queue-mappings", "x:y:z")), "line 3: the mapping 'x:y:z'" },
};

START_TEST(what_cannot_apply_is_refused_with_the_reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		struct error error;

		ck_assert_msg(!yard_parse(refusals[i][0], &error), "accepted: %s", refusals[i][0]);
		ck_assert_msg(strstr(error.text, refusals[i][1]), "%s", error.text);
	}
}
END_TEST

START_TEST(a_fair_file_gives_what_it_says)
{
	struct error error;
	sched_config_t *config = yard_parse(
		FAIR("<queue name='root'><pool name='a' type='parent'>"
		     "<minResources> 10 mb,0vcores </minResources>"
		     "<maxResources>disk_ops=2K, memory-mb=20</maxResources>"
		     "<minSharePreemptionTimeout>7</minSharePreemptionTimeout>"
		     "<queue name='b'><minResources>1 mb</minResources></queue></pool></queue>"
		     "<user name='u'><maxRunningApps>3</maxRunningApps></user>"
		     "<queuePlacementPolicy><rule name='nestedUserQueue'>"
		     "<rule name='default' queue='a'/></rule></queuePlacementPolicy>"),
		&error);

	ck_assert_msg(config, "%s", error.text);

	const queue_config_t *a = &config->queues.items[1];

	ck_assert(a->parent == true && a->min_share_timeout == SECONDS(7));
	ck_assert(resources_equal(&a->minimum.amount, &UNITS(MIB(10))));
	ck_assert(resources_equal(&a->maximum.amount, &MEMORY_CORES(MIB(20), 2048)));
	ck_assert_uint_eq(config->users.items[0].max_running_apps, 3);
	ck_assert(config->rules.items[0].nested && config->rules.items[0].kind == RULE_DEFAULT);
	free(config);
}
END_TEST

#define LIMITS(most, name, parallel)                                                              \
	CAPACITY(PROPERTY("root.a.capacity", "100") PROPERTY("root.a.maximum-applications", most) \
			 PROPERTY(name, parallel))

START_TEST(the_smaller_of_two_limits_on_applications_holds)
{
	const char *files[] = { LIMITS("3", "root.a.max-parallel-apps", "9"),
				LIMITS("9", "root.a.max-parallel-apps", "3"),
				LIMITS("9", "max-parallel-apps", "3") };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct error error;
		sched_config_t *config = yard_parse(files[i], &error);

		ck_assert_msg(config, "%s", error.text);
		ck_assert_uint_eq(config->queues.items[1].max_running_apps, 3);
		free(config);
	}
}
END_TEST

START_TEST(a_damaged_file_is_loaded_or_refused_with_a_line)
{
	const char *names[] = { "fair-scheduler.xml", "capacity-scheduler.xml" };

	for (uint64_t seed = 0; seed < 4000; seed++) {
		char *text = must(strdup(yard_sample(names[seed % 2])));
		size_t length = strlen(text);
		struct error error;

		text[1 + mix64(seed) % (length - 1)] = text[mix64(~seed) % length];

		sched_config_t *config = yard_parse(text, &error);

		ck_assert(config || !strncmp(error.text, "line ", 5));
		if (config)
			sched_destroy(sched_create(config));
		free(config);
		free(text);
	}
}
END_TEST

UNIT_MAIN(what_cannot_apply_is_refused_with_the_reason, a_fair_file_gives_what_it_says,
	  the_smaller_of_two_limits_on_applications_holds,
	  a_damaged_file_is_loaded_or_refused_with_a_line)
