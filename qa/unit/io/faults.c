#include "common/io/faults.h"

#include <stdatomic.h>

#include "qa/unit/io/support/rig.h"
#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

static struct faults faults;
static struct end listener, near, far;
static addr_t mon, osd, other_osd, client, everyone;
static char byte;

static void name_addresses(void)
{
	scratch_enter();
	mon = addr_ipv4(0x7f000101, 0);
	osd = addr_ipv4(0x7f000201, 0);
	other_osd = addr_ipv4(0x7f0002ff, 0);
	client = addr_ipv4(0x7f000001, 0);
}

static void add(enum fault_kind kind, addr_t a, addr_t b, uint32_t delay_ms)
{
	ck_assert_int_eq(faults_add(&faults, &(struct fault){ kind, a, b, delay_ms }, NULL), 0);
}

static enum fault_kind between(addr_t a, addr_t b)
{
	const struct fault *fault = faults_between(&faults, &a, &b);

	ck_assert_ptr_eq(fault, faults_between(&faults, &b, &a));
	return fault ? fault->kind : FAULT_NONE;
}

START_TEST(rules_survive_their_file_and_the_last_one_holds)
{
	name_addresses();
	add(FAULT_REFUSE, osd, mon, 0);
	add(FAULT_PARTITION, osd, everyone, 0);
	add(FAULT_DELAY, mon, osd, 25);
	ck_assert_int_eq(faults_save("faults", &faults, 0, NULL), 0);
	ck_assert_int_eq(faults_load("faults", &faults, NULL), 0);
	ck_assert_int_eq(faults.count, 2);
	ck_assert_uint_eq(faults_between(&faults, &osd, &mon)->delay_ms, 25);
	ck_assert_int_eq(between(osd, other_osd), FAULT_PARTITION);
	ck_assert_int_eq(between(osd, client), FAULT_NONE);
	ck_assert_int_eq(between(osd, osd), FAULT_NONE);
	ck_assert_int_eq(between(mon, other_osd), FAULT_NONE);
	ck_assert_int_eq(faults_heal(&faults, &other_osd, NULL), 0);
	ck_assert_int_eq(faults_heal(&faults, &osd, NULL), 2);
}
END_TEST

START_TEST(a_bad_rule_is_named_by_its_line)
{
	const char *bad[] = { "\nsever 127.0.1.1 *", "\ndelay 127.0.1.1 *", "\nrefuse osd.0 *",
			      "\nrefuse 127.0.1.1 * 5", "\ndelay 127.0.1.1 * 4294967297" };
	struct error error;

	name_addresses();
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		scratch_write("faults", bad[i]);
		ck_assert_int_eq(faults_load("faults", &faults, &error), -EINVAL);
		assert_mentions(error.text, "faults:2: ");
	}
}
END_TEST

static atomic_int saved;

static void *save(UNUSED void *unused)
{
	saved = faults_save("faults", &faults, SECONDS(60), NULL);
	return NULL;
}

/* Returns once the saver has been told that the rules hold. */
static void publish(void)
{
	pthread_t saver;

	saved = INT_MAX;
	pthread_create(&saver, NULL, save, NULL);
	while (saved == INT_MAX)
		turn_for(MILLISECONDS(2));
	pthread_join(saver, NULL);
	ck_assert_int_eq(saved, 0);
}

static void heal(void)
{
	faults_heal(&faults, NULL, NULL);
	publish();
}

static void join_daemons(int round)
{
	name_addresses();
	rig_open(round, "faults");
	end_listen(&listener, &mon);
	end_connect(&near, &osd, &mon);
	end_accept(&far, &listener);
	end_stream(&near, &far, 1);
}

START_TEST(a_saver_learns_that_a_daemon_has_not_looked)
{
	join_daemons(_i);
	ck_assert_int_eq(faults_save("faults", &faults, 0, NULL), 1);
	rig_close();
}
END_TEST

START_TEST(a_partition_is_silent_and_loses_nothing)
{
	struct end late, outsider, host;

	join_daemons(_i);
	add(FAULT_PARTITION, mon, everyone, 0);
	publish();
	near.events = far.events = 0;
	ck_assert_int_eq(end_send(&near, "x", 1), -EAGAIN);
	end_connect(&outsider, &client, &mon);
	end_accept(&host, &listener);
	end_connect(&late, &osd, &mon);
	io_close_socket(far.socket);
	end_stream(&outsider, &host, 1000);
	ck_assert_int_eq(end_receive(&near, &byte, 1), -EAGAIN);
	ck_assert_uint_eq(near.events | late.events, 0);

	heal();
	end_await(&near, IO_HANGUP);
	end_await(&late, IO_WRITABLE);
	end_accept(&far, &listener);
	end_stream(&late, &far, 1000);
	rig_close();
}
END_TEST

START_TEST(a_refusal_resets_connections_and_refuses_new_ones)
{
	join_daemons(_i);
	add(FAULT_REFUSE, mon, osd, 0);
	publish();
	end_await(&far, IO_HANGUP);
	ck_assert_int_eq(end_receive(&far, &byte, 1), -ECONNRESET);
	io_close_socket(near.socket);
	end_connect(&near, &osd, &mon);
	end_await(&near, IO_HANGUP);
	ck_assert_int_eq(end_send(&near, "x", 1), -ECONNREFUSED);

	heal();
	io_close_socket(near.socket);
	end_connect(&near, &osd, &mon);
	end_await(&near, IO_WRITABLE);
	ck_assert_int_eq(end_send(&near, "x", 1), 1);
	rig_close();
}
END_TEST

START_TEST(a_delay_holds_back_bytes_and_the_end_alike)
{
	join_daemons(_i);
	add(FAULT_DELAY, mon, osd, 20);
	publish();

	uint64_t start_ns = io_now(io);

	end_stream(&near, &far, 1);
	end_stream(&far, &near, 1);
	ck_assert_uint_ge(io_now(io) - start_ns, MILLISECONDS(40));
	end_stream(&near, &far, MIB(20));

	start_ns = io_now(io);
	io_close_socket(near.socket);
	end_await(&far, IO_HANGUP);
	ck_assert_int_eq(end_receive(&far, &byte, 1), 0);
	ck_assert_uint_ge(io_now(io) - start_ns, MILLISECONDS(20));
	rig_close();
}
END_TEST

START_TEST(healing_a_delay_keeps_the_order)
{
	join_daemons(_i);
	add(FAULT_DELAY, mon, osd, 150);
	publish();
	ck_assert_int_eq(end_send(&near, "1", 1), 1);
	heal();
	ck_assert_int_eq(end_send(&near, "2", 1), 1);
	ck_assert(end_await_receive(&far, &byte, 1) == 1 && byte == '1');
	ck_assert(end_await_receive(&far, &byte, 1) == 1 && byte == '2');
	rig_close();
}
END_TEST

UNIT_MAIN_ROUNDS(2, rules_survive_their_file_and_the_last_one_holds,
		 a_bad_rule_is_named_by_its_line, a_saver_learns_that_a_daemon_has_not_looked,
		 a_partition_is_silent_and_loses_nothing,
		 a_refusal_resets_connections_and_refuses_new_ones,
		 a_delay_holds_back_bytes_and_the_end_alike, healing_a_delay_keeps_the_order)
