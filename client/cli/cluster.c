/* The `cluster` commands, on a local cluster. */
#include "client/cli/launch.h"
#include "client/cli/output.h"
#include "client/cli/processes.h"
#include "common/io/faults.h"

/* What `cluster up` was asked for. A count that was not given is 0. */
struct wish {
	int mons, osds;
	const struct settings *settings;
};

static int read_wish(struct invocation *call, struct wish *wish)
{
	*wish = (struct wish){ .settings = &call->settings };
	if (read_number("--mons", call->flags[FLAG_MONS], 1, MAX_LOCAL_MONS, &wish->mons) ||
	    read_number("--osds", call->flags[FLAG_OSDS], 1, MAX_LOCAL_OSDS, &wish->osds))
		return EXIT_USAGE;
	if (wish->mons && wish->mons % 2 == 0)
		return fail_usage("--mons must be 1, 3 or 5, not %d", wish->mons);
	return read_osd_size(call) ? EXIT_USAGE : local_check_settings(wish->settings, false);
}

static int check_settings_hold(const struct local_cluster *cluster, const char *entity,
			       const struct settings *settings)
{
	struct options actual, wanted;
	option_text_t is, should_be;

	if (local_read_options(cluster, entity, &actual))
		return EXIT_FAILURE;
	wanted = actual;
	FOR_EACH(setting, *settings)
		options_set(&wanted, setting->name, setting->value, NULL);
	FOR_EACH(setting, *settings) {
		options_get(&actual, setting->name, is, sizeof(is));
		options_get(&wanted, setting->name, should_be, sizeof(should_be));
		if (strcmp(is, should_be) != 0)
			return fail("the cluster exists, with %s = %s; to change that, edit "
				    "%s/tenure.conf and restart its daemons",
				    setting->name, is, cluster->dir);
	}
	return 0;
}

static int check_wish_fits(const struct local_cluster *cluster, const struct wish *wish)
{
	if (wish->mons && wish->mons != cluster->mons)
		return fail("the cluster exists, with %d monitors, and that cannot change",
			    cluster->mons);
	if (wish->osds && wish->osds < cluster->osds)
		return fail("the cluster exists, with %d OSDs; `osd out` takes the data off one",
			    cluster->osds);
	for (int i = 0; i < cluster->mons + cluster->osds; i++)
		if (check_settings_hold(cluster, cluster->daemons[i].name, wish->settings))
			return EXIT_FAILURE;
	return 0;
}

static int discard_new(struct local_cluster *cluster)
{
	if (processes_stop(cluster, 0))
		return EXIT_FAILURE;
	local_undo_creation(cluster);
	return 0;
}

static int create(struct local_cluster *cluster, const struct wish *wish)
{
	/* An earlier attempt may have left daemons, and stores that are half made. */
	if (discard_new(cluster))
		return EXIT_FAILURE;
	if (local_create(cluster, wish->mons ? wish->mons : 3, wish->settings) ||
	    local_add_osds(cluster, wish->osds ? wish->osds : 3) || launch_daemons(cluster, NULL)) {
		discard_new(cluster);
		return EXIT_FAILURE;
	}
	return local_finish_creation(cluster);
}

static int resume(struct local_cluster *cluster, const struct wish *wish)
{
	return check_wish_fits(cluster, wish) ||
	       (wish->osds > cluster->osds && local_add_osds(cluster, wish->osds)) ||
	       launch_daemons(cluster, NULL);
}

int cluster_up(struct invocation *call)
{
	struct local_cluster cluster;
	struct wish wish;
	int status = read_wish(call, &wish);

	if (status)
		return status;
	status = local_open(&cluster, call->operands[0], true);
	if (!status)
		status = cluster.mons && !local_is_new(&cluster) ? resume(&cluster, &wish)
								 : create(&cluster, &wish);
	if (!status) {
		printf("Up: %d mon, %d osd. Its configuration is ", cluster.mons, cluster.osds);
		print_name(local_path(&cluster, "tenure.conf").text);
		putchar('\n');
	}
	local_close(&cluster);
	return status;
}

static int start_one(struct invocation *call, const char *const arguments[])
{
	const struct local_daemon *daemon;
	struct local_cluster cluster;
	bool failed = local_open(&cluster, call->operands[0], false) ||
		      local_find(&cluster, call->operands[1], &daemon) ||
		      (local_is_new(&cluster) &&
		       fail("the cluster's creation was interrupted; run `cluster up`")) ||
		      launch_with(&cluster, daemon, arguments);

	local_close(&cluster);
	return failed;
}

int cluster_start(struct invocation *call)
{
	return start_one(call, NULL);
}

int cluster_rebuild(struct invocation *call)
{
	return start_one(call, (const char *[]){ "--rebuild", NULL });
}

int cluster_down(struct invocation *call)
{
	struct local_cluster cluster;
	bool failed = local_open(&cluster, call->operands[0], false) ||
		      processes_stop(&cluster, STOP_PATIENCE_NS);

	local_close(&cluster);
	return failed;
}

/* Healing is FAULT_NONE. */
static int read_fault(const struct invocation *call, struct fault *fault)
{
	static const char *const kinds[] = { [FAULT_NONE] = "heal",
					     [FAULT_DELAY] = "delay",
					     [FAULT_PARTITION] = "partition",
					     [FAULT_REFUSE] = "refuse" };
	const char *word = call->operands[1];
	uint64_t delay_ns = MILLISECONDS(100);
	size_t kind = 0;

	while (kind < ARRAY_SIZE(kinds) && strcmp(kinds[kind], word) != 0)
		kind++;
	if (kind == ARRAY_SIZE(kinds))
		return fail_usage("say partition, refuse, delay or heal, not '%s'", word);
	if (kind != FAULT_NONE && !call->operands[2])
		return fail_usage("name the daemon to %s, such as osd.1", word);
	if (kind != FAULT_DELAY && call->flags[FLAG_DELAY])
		return fail_usage("--delay goes with `delay` only");
	if (read_time("--delay", call->flags[FLAG_DELAY], &delay_ns))
		return EXIT_USAGE;
	if (delay_ns < MILLISECONDS(1) || delay_ns > MILLISECONDS(MAX_FAULT_DELAY_MS))
		return fail_usage("--delay must be from 1ms to %dms", MAX_FAULT_DELAY_MS);
	*fault = (struct fault){ .kind = kind,
				 .delay_ms = kind == FAULT_DELAY ? delay_ns / MILLISECONDS(1) : 0 };
	return 0;
}

static int change_faults(const struct local_cluster *cluster, char **names, struct fault *fault)
{
	const struct local_daemon *a = NULL, *b = NULL;
	struct options options;
	struct faults faults;
	struct error error;
	int result;

	if ((names[0] && local_find(cluster, names[0], &a)) ||
	    (a && names[1] && local_find(cluster, names[1], &b)) ||
	    local_read_options(cluster, "mon.a", &options))
		return EXIT_FAILURE;
	if (a && a == b)
		return fail_usage("name two different daemons");
	if (!options.fault_file[0])
		return fail("the cluster's configuration has no fault_file");
	if (a)
		fault->a = a->ip;
	if (b)
		fault->b = b->ip;
	result = faults_load(options.fault_file, &faults, &error);
	if (!result && fault->kind == FAULT_NONE)
		faults_heal(&faults, a ? &a->ip : NULL, b ? &b->ip : NULL);
	else if (!result)
		result = faults_add(&faults, fault, &error);
	if (result >= 0)
		result = faults_save(options.fault_file, &faults, SECONDS(2), &error);
	if (result > 0)
		notice("a daemon is not answering; it will follow the rules when it runs again");
	return result < 0 ? fail("%s", error.text) : 0;
}

int cluster_fault(struct invocation *call)
{
	struct local_cluster cluster;
	struct fault fault = { 0 };
	int status = read_fault(call, &fault);

	if (status)
		return status;
	status = local_open(&cluster, call->operands[0], false);
	if (!status)
		status = change_faults(&cluster, call->operands + 2, &fault);
	local_close(&cluster);
	return status;
}
