#include "client/client.h"

#include <stdio.h>

#include "qa/unit/map/support/fake_daemon.h"
#include "qa/unit/unit.h"

enum {
	LARGE = 2 << 20,
	PENDING = 1
};

static struct sim *sim;
static struct history history;
static struct fake mon, osds[2];
static struct sim_process *process;
static struct client *client;
static struct error trouble;
static uint8_t memory[LARGE];

struct probe {
	struct request request;
	op_step_t step;
	int result;
	const void *data;
};

static void done(struct request *request, const osd_op_reply_t *reply, const struct chain *data)
{
	struct probe *probe = container_of(request, struct probe, request);

	ck_assert_int_eq(probe->result, PENDING);
	probe->result = reply->result;
	probe->data = chain_slices(data)->data;
}

static void in_trouble(void *owner UNUSED, const char *reason)
{
	error_set(&trouble, 0, "%s", reason);
}

static void settle(void)
{
	sim_run_for(sim, MILLISECONDS(500));
}

/* One PG, led by osd.0. */
static void start(int seed, uint64_t timeout_ns)
{
	sim = sim_new(seed);
	fake_start(&mon, sim, &history);
	mon.welcome.accepted = true;
	for (osd_id_t id = 0; id < 2; id++) {
		osd_info_t osd = plain_osd(id);

		fake_start(&osds[id], sim, NULL);
		osd.addr = osds[id].addr;
		commit_osd(&history, osd);
	}
	commit_pool(&history, plain_pool(1, 1));
	commit_primary(&history, 0, 0);
	process = sim_spawn(sim_add_machine(sim), "client");

	struct client_config config = { .io = sim_io(process),
					.mons = { &mon.addr, 1 },
					.key.entity = "client.admin",
					.op_timeout_ns = timeout_ns,
					.gave_up = in_trouble,
					.slow = in_trouble };

	ck_assert_int_eq(client_create(&config, &client, NULL), 0);
}

static void end(void)
{
	sim_kill(process);
	client_destroy(client);
	ck_assert_uint_eq(sim_open_handles(process), 0);
	fake_free(&mon);
	fake_free(&osds[0]);
	fake_free(&osds[1]);
	sim_free(sim);
}

/* A write borrows `length` bytes of the memory, and a read offers them. */
static void submit(struct probe *probe, enum step_code code, uint32_t length)
{
	*probe = (struct probe){ .request = { .object = bytes_of("\0\0\0\1hash", 8),
					      .steps = { &probe->step, 1 },
					      .done = done },
				 .step.code = code,
				 .result = PENDING };
	if (step_writes(code)) {
		chain_append(&probe->request.data, (struct slice){ NULL, memory, length });
	} else {
		probe->request.landing = memory;
		probe->request.landing_length = length;
	}
	ck_assert_int_eq(client_submit(client, &probe->request), 0);
	settle();
}

static void answer_latest(struct fake *osd, size_t zeros)
{
	const osd_op_t *op = osd->ops.items[osd->ops.count - 1];
	struct chain data = { 0 };

	chain_append_zeros(&data, zeros);
	connection_send(osd->connection, MSG_OSD_OP_REPLY,
			&(osd_op_reply_t){ .tid = op->tid, .attempt = op->attempt }, &data);
	chain_clear(&data);
}

static bool has_begun_to_land(void *context UNUSED)
{
	return memory[0] == 0;
}

static void make_primary(osd_id_t osd)
{
	commit_primary(&history, 0, osd);
	fake_publish(&mon);
	settle();
}

START_TEST(a_reset_is_mended_and_the_request_sent_again)
{
	struct probe write;

	start(_i, 0);
	submit(&write, STEP_WRITE, 100);
	connection_close(osds[0].connection);
	settle();
	ck_assert_uint_eq(osds[0].ops.count, 2);
	ck_assert_uint_eq(osds[0].ops.items[1]->tid, osds[0].ops.items[0]->tid);
	answer_latest(&osds[0], 0);
	settle();
	ck_assert_int_eq(write.result, 0);
	end();
}
END_TEST

START_TEST(an_osd_that_refuses_is_dialled_until_it_answers)
{
	struct probe read;

	start(_i, 0);
	sim_set_link(sim_machine_of(process), sim_machine_of(osds[0].process), SIM_LINK_REFUSE);
	submit(&read, STEP_READ, 0);
	sim_run_for(sim, 2 * CLIENT_PATIENCE_NS);
	ck_assert_ptr_nonnull(strstr(trouble.text, "cannot reach osd.0"));
	ck_assert_int_eq(read.result, PENDING);
	sim_heal_network(sim);
	settle();
	ck_assert_uint_eq(osds[0].ops.count, 1);
	end();
}
END_TEST

START_TEST(a_large_reply_lands_in_the_callers_memory_if_it_fits)
{
	struct probe read;

	start(_i, 0);
	for (uint32_t room = LARGE - 1; room <= LARGE; room++) {
		submit(&read, STEP_READ, room);
		answer_latest(&osds[0], LARGE);
		sim_run_for(sim, SECONDS(5));
		ck_assert_int_eq(read.result, 0);
		ck_assert_int_eq(read.data == memory, room == LARGE);
	}
	end();
}
END_TEST

START_TEST(a_read_that_is_cancelled_or_moved_while_it_lands_writes_no_more)
{
	struct probe read;

	start(_i, 0);
	for (int moved = 0; moved < 2; moved++) {
		memset(memory, 1, LARGE);
		submit(&read, STEP_READ, LARGE);
		answer_latest(&osds[0], LARGE);
		ck_assert(sim_run_until(sim, has_begun_to_land, NULL, SECONDS(1)));
		sim_pause(osds[0].process);
		if (moved)
			make_primary(1);
		else
			client_cancel(client, &read.request);
		memset(memory, 1, LARGE);
		sim_resume(osds[0].process);
		sim_run_for(sim, SECONDS(5));
		ck_assert_ptr_null(memchr(memory, 0, LARGE));
		ck_assert_int_eq(read.result, PENDING);
	}
	end();
}
END_TEST

START_TEST(borrowed_data_is_not_read_after_another_osd_has_answered)
{
	struct probe first, write;

	start(_i, 0);
	submit(&first, STEP_WRITE, 1);
	client_cancel(client, &first.request);
	sim_pause(osds[0].process);
	submit(&write, STEP_WRITE, LARGE);
	make_primary(1);
	sim_run_for(sim, SECONDS(5));
	answer_latest(&osds[1], 0);
	settle();
	ck_assert_int_eq(write.result, 0);

	sim_resume(osds[0].process);
	sim_run_for(sim, SECONDS(5));
	ck_assert_uint_eq(osds[0].ops.count, 1);
	ck_assert_uint_eq(osds[1].data.length, LARGE);
	end();
}
END_TEST

START_TEST(each_request_times_out_by_its_own_age)
{
	struct probe older, newer;

	start(_i, MILLISECONDS(1250));
	submit(&older, STEP_READ, 0);
	submit(&newer, STEP_WRITE, 1);
	ck_assert_int_eq(older.result, PENDING);
	settle();
	ck_assert_int_eq(older.result, -ETIMEDOUT);
	ck_assert_int_eq(newer.result, PENDING);
	settle();
	ck_assert_int_eq(newer.result, -ETIMEDOUT);
	ck_assert_ptr_nonnull(strstr(trouble.text, "osd.0 has not answered"));
	end();
}
END_TEST

START_TEST(without_monitors_requests_still_work_but_none_waits_for_ever)
{
	struct probe stuck, served;

	start(_i, 0);
	submit(&stuck, STEP_READ, 0);
	sim_run_for(sim, 2 * CLIENT_PATIENCE_NS);
	sim_kill(mon.process);
	sim_run_for(sim, CLIENT_PATIENCE_NS - SECONDS(2));
	ck_assert_int_eq(stuck.result, PENDING);
	sim_run_for(sim, SECONDS(4));
	ck_assert_int_eq(stuck.result, -ETIMEDOUT);
	ck_assert_ptr_nonnull(strstr(trouble.text, "no monitor leads"));

	submit(&served, STEP_READ, 0);
	answer_latest(&osds[0], 0);
	settle();
	ck_assert_int_eq(served.result, 0);
	end();
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_reset_is_mended_and_the_request_sent_again,
		 an_osd_that_refuses_is_dialled_until_it_answers,
		 a_large_reply_lands_in_the_callers_memory_if_it_fits,
		 a_read_that_is_cancelled_or_moved_while_it_lands_writes_no_more,
		 borrowed_data_is_not_read_after_another_osd_has_answered,
		 each_request_times_out_by_its_own_age,
		 without_monitors_requests_still_work_but_none_waits_for_ever)
