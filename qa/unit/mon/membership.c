/* Monitors that are damaged, added, removed, moved and restored, on simulated machines. */
#include <openssl/crypto.h>
#include <stdio.h>

#include "qa/unit/mon/support/quoted.h"
#include "qa/unit/mon/support/rig.h"
#include "qa/unit/unit.h"

#define MACHINE(rank) (rig->monitors[rank].machine)
#define RAFT(rank) monitor_raft(rig->monitors[rank].monitor)
#define VOTES(rank) raft_votes(RAFT(rank), RAFT(rank)->config.self)

enum {
	BLOCK = 4096
};

static int create_pool(struct party *admin, const char *name)
{
	char json[128];

	snprintf(json, sizeof(json), "{'prefix':'osd pool create','pool':'%s','pg_num':1}", name);
	return party_run(admin, json);
}

static int remove_monitor(struct party *admin, int rank)
{
	char json[64];

	snprintf(json, sizeof(json), "{'prefix':'mon rm','name':'%c'}", 'a' + rank);
	return party_run(admin, json);
}

static void add_monitor(struct rig *rig, int rank)
{
	MACHINE(rank) = sim_add_machine(rig->sim);
	addr_t addr = sim_addr(MACHINE(rank), DEFAULT_MON_PORT);

	addr_format(&addr, rig->options.public_addr);
	ck_assert_int_eq(rig_start(rig, rank, true), 0);
	rig->options.public_addr[0] = '\0';
}

static void wipe(struct rig *rig, int rank)
{
	rig_kill(rig, rank);
	sim_run_for(rig->sim, MILLISECONDS(100));
	ck_assert_int_eq(sim_wipe(MACHINE(rank), "/mon"), 0);
}

static void transfer_label(struct rig *rig, enum io_disk_op op, uint64_t offset, void *block)
{
	struct sim_process *process = sim_spawn(MACHINE(0), "editor");
	struct iovec iov = { block, BLOCK };
	struct io_file *label;

	ck_assert_int_eq(io_open_file(sim_io(process), "/mon/label", 0, &label), 0);
	ck_assert_int_eq(
		io_perform(label, &(struct io_request){ op, offset, BLOCK, &iov, .iov_count = 1 }),
		0);
	io_close_file(label);
}

static void expect_refusal(struct rig *rig, int expected, const char *reason)
{
	int err = rig_start(rig, 0, false);

	ck_assert_msg(err == expected && strstr(rig->error.text, reason), "%d: %s", err,
		      rig->error.text);
}

START_TEST(a_newer_or_damaged_label_is_refused_with_its_cause)
{
	struct rig *rig = rig_up(1, _i);
	_Alignas(BLOCK) char block[BLOCK];

	sim_run_for(rig->sim, SECONDS(1));
	rig_kill(rig, 0);
	transfer_label(rig, IO_READ, 0, block);
	char *format = strchr(block, '\n') - 1;

	++*format;
	transfer_label(rig, IO_WRITE_DURABLE, 0, block);
	expect_refusal(rig, -EPROTONOSUPPORT, "format 2, from a newer version");
	--*format;
	format[14] ^= 1;
	transfer_label(rig, IO_WRITE_DURABLE, 0, block);
	expect_refusal(rig, -EUCLEAN, "wrong checksum; `tenure mon rebuild a`");
	format[14] ^= 1;
	transfer_label(rig, IO_WRITE_DURABLE, 0, block);
	ck_assert_int_eq(rig_start(rig, 0, false), 0);
	rig_free(rig);
}
END_TEST

START_TEST(a_wiped_first_monitor_joins_its_cluster_and_founds_no_other)
{
	struct rig *rig = rig_up(3, _i);

	ck_assert_int_eq(create_pool(rig_join(rig, "client.admin", NULL, false), "kept"), 0);
	wipe(rig, 0);
	rig_kill(rig, 2);
	ck_assert_int_eq(rig_start(rig, 0, true), 0);
	sim_run_for(rig->sim, SECONDS(5));
	ck_assert_int_eq(rig_leader(rig), NO_RANK);
	ck_assert_int_eq(rig_start(rig, 2, false), 0);
	RUN_UNTIL(rig, VOTES(0), SECONDS(5));
	ck_assert_uint_eq(monitor_map(rig->monitors[0].monitor)->pools.count, 1);
	rig_free(rig);
}
END_TEST

START_TEST(a_client_outlives_every_monitor_that_it_was_given)
{
	struct rig *rig = rig_up(1, _i);
	struct party *admin = rig_join(rig, "client.admin", NULL, false);

	ck_assert_int_eq(remove_monitor(admin, 0), -EBUSY);
	add_monitor(rig, 1);
	add_monitor(rig, 2);
	RUN_UNTIL(rig, mon_client_map(admin->client)->cluster.mons.count == 3, SECONDS(2));
	ck_assert_int_eq(remove_monitor(admin, 0), 0);
	RUN_UNTIL(rig, rig->monitors[0].exited, SECONDS(5));
	ck_assert(!rig->monitors[0].failed);
	rig_kill(rig, 0);
	ck_assert_int_eq(create_pool(admin, "later"), 0);
	ck_assert_uint_eq(rig_map(rig)->cluster.mons.count, 2);
	rig_free(rig);
}
END_TEST

START_TEST(a_removal_that_would_lose_the_quorum_is_refused)
{
	struct rig *rig = rig_up(3, _i);
	struct party *admin = rig_join(rig, "client.admin", NULL, false);

	rig_kill(rig, 2);
	sim_run_for(rig->sim, SECONDS(3));
	ck_assert_int_eq(remove_monitor(admin, 1), -EBUSY);
	ck_assert_int_eq(remove_monitor(admin, 5), -ENOENT);
	ck_assert_int_eq(remove_monitor(admin, 2), 0);
	ck_assert_int_eq(rig_start(rig, 2, false), 0);
	RUN_UNTIL(rig, rig->monitors[2].exited, SECONDS(5));
	rig_free(rig);
}
END_TEST

START_TEST(all_monitors_move_at_once_if_mon_host_says_where)
{
	struct rig *rig = rig_up(3, _i);
	char *hosts = rig->options.mon_host, text[ADDR_TEXT_SIZE];

	sim_run_for(rig->sim, SECONDS(1));
	for (int rank = 0; rank < 3; rank++) {
		rig_kill(rig, rank);
		rig->addrs[rank].port++;
		hosts += sprintf(hosts, "%s ", addr_format(&rig->addrs[rank], text));
	}
	for (int rank = 0; rank < 3; rank++)
		ck_assert_int_eq(rig_start(rig, rank, false), 0);
	sim_run_for(rig->sim, SECONDS(5));
	for (int rank = 0; rank < 3; rank++)
		ck_assert(addr_equal(&rig_map(rig)->cluster.mons.items[rank], &rig->addrs[rank]));
	rig_free(rig);
}
END_TEST

static uint8_t *take_backup(struct party *admin, bytes_t *backup)
{
	long length;

	ck_assert_int_eq(party_run(admin, "{'prefix':'mon backup'}"), 0);
	uint8_t *data = OPENSSL_hexstr2buf(text_at(admin->output, "hex"), &length);

	*backup = bytes_of(data, length);
	return data;
}

START_TEST(a_restored_monitor_makes_no_epoch_while_an_osd_is_unheard)
{
	struct rig *rig = rig_up(3, _i);
	struct party *osd = rig_boot(rig, 0, NULL),
		     *old = rig_join(rig, "client.admin", NULL, false);
	bytes_t backup;
	uint8_t *data = take_backup(old, &backup);
	epoch_t saved = rig_map(rig)->epoch;

	ck_assert_int_eq(create_pool(old, "lost"), 0);
	party_kill(osd);
	wipe(rig, 0);
	rig_kill(rig, 1);
	rig_kill(rig, 2);
	rig->backup = backup;
	ck_assert_int_eq(rig_start(rig, 0, true), 0);
	struct party *admin = rig_join(rig, "client.admin", NULL, false);

	ck_assert_int_eq(create_pool(admin, "early"), -EAGAIN);
	ck_assert_int_eq(rig_start(rig, 1, false), 0);
	RUN_UNTIL(rig, rig->monitors[1].exited, SECONDS(5));
	rig_kill(rig, 1);
	ck_assert_uint_eq(rig_map(rig)->epoch, saved);
	ck_assert_int_eq(party_run(admin, "{'prefix':'health'}"), 0);
	ck_assert_ptr_nonnull(json_at(admin->output, "checks/MON_RESTORING"));

	ck_assert_int_eq(party_run(admin, "{'prefix':'mon resume'}"), -EPERM);
	ck_assert_int_eq(party_run(admin, "{'prefix':'mon resume','yes_i_really_mean_it':true}"),
			 0);
	/* The client that saw the lost epoch ends up with the same map as the others. */
	ck_assert_int_eq(create_pool(old, "new"), 0);
	ck_assert_uint_eq(mon_client_map(old->client)->pools.count, 1);
	ck_assert_uint_gt(rig_map(rig)->epoch, saved + 1000);
	ck_assert_uint_gt(rig_map(rig)->pools.items[0].id, 1);
	OPENSSL_free(data);
	rig_free(rig);
}
END_TEST

START_TEST(a_quorum_that_was_given_up_for_lost_is_dismissed_when_it_returns)
{
	struct rig *rig = rig_up(3, _i);
	uint8_t *data = take_backup(rig_join(rig, "client.admin", NULL, false), &rig->backup);

	wipe(rig, 0);
	rig_kill(rig, 1);
	rig_kill(rig, 2);
	ck_assert_int_eq(rig_start(rig, 0, true), 0);
	sim_run_for(rig->sim, SECONDS(1));
	ck_assert_int_eq(rig_start(rig, 1, false), 0);
	ck_assert_int_eq(rig_start(rig, 2, false), 0);
	RUN_UNTIL(rig, rig->monitors[1].exited && rig->monitors[2].exited, SECONDS(5));
	ck_assert(raft_leads(RAFT(0)));
	OPENSSL_free(data);
	rig_free(rig);
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_quorum_that_was_given_up_for_lost_is_dismissed_when_it_returns,
		 a_newer_or_damaged_label_is_refused_with_its_cause,
		 a_wiped_first_monitor_joins_its_cluster_and_founds_no_other,
		 a_client_outlives_every_monitor_that_it_was_given,
		 a_removal_that_would_lose_the_quorum_is_refused,
		 all_monitors_move_at_once_if_mon_host_says_where,
		 a_restored_monitor_makes_no_epoch_while_an_osd_is_unheard)
