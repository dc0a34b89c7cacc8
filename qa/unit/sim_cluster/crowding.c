/* Whole simulated OSDs, with clients that stall, and the way of large data through them. */
#include "common/msg/connection.h"
#include "osd/daemon.h"
#include "osd/store/format.h"
#include "qa/sim/cluster/maps.h"
#include "qa/sim/cluster/memory.h"
#include "qa/sim/cluster/settle.h"
#include "qa/sim/cluster/timeline.h"
#include "qa/sim/cluster/workload.h"
#include "qa/unit/unit.h"

enum {
	CELL_BYTES = 50001, /* so that a write may begin anywhere in a block */
	CELLS = 8
};

static struct sim *sim;
static struct cluster *cluster;
static struct node *clients[3];

static void start(int seed, unsigned osds, unsigned size)
{
	struct cluster_plan plan;

	cluster_plan_init(&plan);
	plan.mons = 1;
	plan.clients = ARRAY_SIZE(clients);
	plan.osds = osds;
	plan.size = plan.min_size = size;
	plan.pgs = plan.objects = 16;
	plan.cell_bytes = CELL_BYTES;
	plan.options.osd_size = MIB(128);
	plan.options.ms_eager_limit = KIB(8);
	sim = sim_new(seed);
	sim_tuning(sim)->socket_buffer_bytes = KIB(64);
	timeline_begin(sim, seed);
	cluster = cluster_create(sim, &plan);
	cluster_boot(cluster, all_nodes(cluster));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		clients[i] = first_node(cluster, cluster->of_kind[NODE_CLIENT]) + i;
}

static void stop(void)
{
	cluster_settle(cluster);
	cluster_destroy(cluster);
	sim_free(sim);
}

static void write_cells(struct node *client, unsigned index, uint8_t first)
{
	struct sim_object *object = workload_object(cluster, index);
	struct model_step step = { STEP_WRITE, first, CELLS, .tag = object->last_tag + 1 };

	object->last_tag += CELLS;
	workload_send(client, object, (struct model_request){ 1, .items = { step } });
}

static void read_object(struct node *client, unsigned index)
{
	workload_send(client, workload_object(cluster, index), request_read_all());
}

static bool is_answered(void *client)
{
	return !workload_longest_wait(cluster, node_bit(client));
}

static void expect_answer(struct node *client, uint64_t limit_ns)
{
	ck_assert(sim_run_until(sim, is_answered, client, limit_ns));
}

static bool holds_nothing(void *osd)
{
	return !memory_for_clients(osd);
}

/* It stays connected, but hears nothing more. */
static void deafen(const struct node *client)
{
	sim_set_link(osd_node(cluster, 0)->machine, client->machine, SIM_LINK_CUT);
}

static void start_with_one_osd(int seed)
{
	start(seed, 1, 1);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		write_cells(clients[i], i, 0);
		expect_answer(clients[i], SECONDS(1));
	}
}

START_TEST(a_client_that_announces_and_never_sends_loses_its_credit)
{
	start_with_one_osd(_i);
	deafen(clients[0]);
	write_cells(clients[0], 0, 0);
	sim_run_for(sim, SECONDS(5));
	ck_assert_uint_ge(memory_for_clients(osd_node(cluster, 0)), CELLS * CELL_BYTES);
	read_object(clients[2], 2);
	expect_answer(clients[2], MILLISECONDS(200));
	write_cells(clients[1], 1, 0);
	expect_answer(clients[1], SECONDS(3));
	ck_assert(holds_nothing(osd_node(cluster, 0)));
	stop();
}
END_TEST

START_TEST(a_client_that_does_not_read_delays_nobody_and_is_let_go)
{
	start_with_one_osd(_i);
	deafen(clients[0]);
	for (int i = 0; i < 200; i++)
		read_object(clients[0], 0);
	sim_run_for(sim, SECONDS(1));
	for (int i = 0; i < 10; i++) {
		read_object(clients[1], 1);
		write_cells(clients[1], 1, 0);
		expect_answer(clients[1], MILLISECONDS(200));
	}
	ck_assert(!holds_nothing(osd_node(cluster, 0)));
	ck_assert(sim_run_until(sim, holds_nothing, osd_node(cluster, 0), SECONDS(32)));
	stop();
}
END_TEST

START_TEST(clients_that_together_use_up_the_room_for_replies_are_let_go_soon)
{
	start_with_one_osd(_i);
	for (int i = 0; i < 2; i++) {
		deafen(clients[i]);
		read_object(clients[i], i);
		sim_run_for(sim, MILLISECONDS(100));
	}
	read_object(clients[2], 2);
	sim_run_for(sim, SECONDS(1));
	ck_assert(!is_answered(clients[2]));
	expect_answer(clients[2], SECONDS(2));
	stop();
}
END_TEST

START_TEST(omap_reads_that_are_never_taken_are_bounded_too)
{
	struct model_step set = { STEP_OMAP_SET, 0, MODEL_KEYS, .tag = 1 };
	struct model_step get = { STEP_OMAP_GET_BY_KEYS, .count = MODEL_KEYS };

	start(_i, 1, 1);

	struct sim_object *object = workload_object(cluster, 0);

	object->shape.value_bytes = 2000;
	object->last_tag = MODEL_KEYS;
	workload_send(clients[0], object, (struct model_request){ 1, .items = { set } });
	sim_run_for(sim, SECONDS(7));
	sim_tuning(sim)->cache_miss_percent = 100;
	sim_tuning(sim)->work_ns = MILLISECONDS(50);
	deafen(clients[0]);
	for (int i = 0; i < 100; i++)
		workload_send(clients[0], object, (struct model_request){ 1, .items = { get } });
	sim_run_for(sim, SECONDS(1));
	ck_assert_uint_lt(
		connection_backlog(
			LIST_FIRST(&osd_node(cluster, 0)->osd->service.clients)->connection),
		KIB(300));
	sim_tuning(sim)->work_ns = MICROSECONDS(100);
	stop();
}
END_TEST

static const struct pg_mapping *mapping_of(unsigned index)
{
	return &cluster->mappings[workload_object(cluster, index)->pg_seed];
}

/* Finds two objects that have the same primary and different replicas. */
static void find_siblings(unsigned *one, unsigned *other)
{
	for (*one = 0; *one < cluster->plan.objects; ++*one) {
		for (*other = 0; *other < *one; ++*other) {
			const osd_id_t *a = mapping_of(*one)->acting.items;
			const osd_id_t *b = mapping_of(*other)->acting.items;

			if (a[0] == b[0] && a[1] != b[1])
				return;
		}
	}
	ck_abort_msg("no two objects will do");
}

START_TEST(writes_to_a_stuck_pg_give_up_their_credit_for_a_healthy_one)
{
	unsigned stuck, healthy;

	start(_i, 3, 2);
	find_siblings(&stuck, &healthy);
	node_kill(osd_node(cluster, mapping_of(stuck)->acting.items[1]));
	sim_run_for(sim, SECONDS(3));
	write_cells(clients[0], stuck, 0);
	sim_run_for(sim, SECONDS(1));
	write_cells(clients[1], healthy, 0);
	sim_run_for(sim, SECONDS(1));
	ck_assert(!is_answered(clients[1]));
	expect_answer(clients[1], SECONDS(4));
	ck_assert(!is_answered(clients[0]));
	stop();
}
END_TEST

/* Follows the addresses that sockets fill, and those that disks are given. */
static struct {
	const struct io_ops *real;
	struct io_ops ops;
	struct {
		struct iovec *items;
		uint32_t count;
	} filled;
	uint64_t uncopied_bytes;
} spy;

static ssize_t spy_on_receive(struct io_socket *socket, const struct iovec *iov, int count)
{
	ssize_t length = spy.real->receive(socket, iov, count);

	if (length > 0)
		APPEND(spy.filled,
		       (struct iovec){ iov->iov_base, MIN(iov->iov_len, (size_t)length) });
	return length;
}

static void spy_on_submit(struct io_request *request)
{
	bool places_data =
		request->op == IO_WRITE_DURABLE &&
		request->offset >= JOURNAL_OFFSET + cluster->plan.options.osd_journal_size;

	for (int i = 0; i < request->iov_count && places_data; i++) {
		uintptr_t start = (uintptr_t)request->iov[i].iov_base;
		uintptr_t end = start + request->iov[i].iov_len;

		FOR_EACH(filled, spy.filled) {
			uintptr_t from = MAX(start, (uintptr_t)filled->iov_base);
			uintptr_t to = MIN(end, (uintptr_t)filled->iov_base + filled->iov_len);

			spy.uncopied_bytes += to > from ? to - from : 0;
		}
	}
	spy.real->submit(request);
}

/* Addresses are used again, so each copy is watched alone, and for one write. */
START_TEST(every_copy_writes_a_rendezvous_from_where_its_socket_put_it)
{
	start(_i, 3, 3);
	sim_tuning(sim)->short_transfer_percent = 30;
	for (uint8_t first = 0; first < 6; first++) {
		struct io *io = sim_io(osd_node(cluster, first % 3)->process);
		uint64_t from = roundup((uint64_t)first * CELL_BYTES, BLOCK_BYTES);
		uint64_t to = (uint64_t)(first + CELLS) * CELL_BYTES / BLOCK_BYTES * BLOCK_BYTES;

		spy.real = io->ops;
		spy.ops = *io->ops;
		spy.ops.receive = spy_on_receive;
		spy.ops.submit = spy_on_submit;
		spy.filled.count = spy.uncopied_bytes = 0;
		io->ops = &spy.ops;
		write_cells(clients[0], 0, first);
		expect_answer(clients[0], SECONDS(1));
		io->ops = spy.real;
		ck_assert_uint_eq(spy.uncopied_bytes, to - from);
	}
	free(spy.filled.items);
	stop();
}
END_TEST

UNIT_MAIN_ROUNDS(2, a_client_that_announces_and_never_sends_loses_its_credit,
		 a_client_that_does_not_read_delays_nobody_and_is_let_go,
		 clients_that_together_use_up_the_room_for_replies_are_let_go_soon,
		 omap_reads_that_are_never_taken_are_bounded_too,
		 writes_to_a_stuck_pg_give_up_their_credit_for_a_healthy_one,
		 every_copy_writes_a_rendezvous_from_where_its_socket_put_it)
