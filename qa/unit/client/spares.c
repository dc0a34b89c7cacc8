#include "client/api/spares.h"

#include "qa/sim/sim.h"
#include "qa/unit/unit.h"

static uint8_t source[1 << 20];

static struct chain copy_of(struct spares *spares, uint32_t length, uint8_t filler)
{
	struct chain chain = { 0 };

	memset(source, filler, length);
	ck_assert_int_eq(spares_append_copy(spares, &chain, bytes_of(source, length)), 0);
	ck_assert_uint_eq(chain.length, length);
	ck_assert_mem_eq(chain_slices(&chain)->data, source, length);
	return chain;
}

START_TEST(a_buffer_is_reused_only_if_it_fits_and_nobody_else_holds_it)
{
	struct sim *sim = sim_new(1);
	struct io *io = sim_io(sim_spawn(sim_add_machine(sim), "client"));
	struct spares spares = { 0 };
	struct chain chain = copy_of(&spares, KIB(512), 'a'), sent = { 0 };

	spares_keep(&spares, io, &chain);
	chain = copy_of(&spares, KIB(300), 'b');
	ck_assert_uint_eq(chain_slices(&chain)->buf->capacity, KIB(512));

	ck_assert_int_eq(chain_append_range(&sent, &chain, 0, 1), 0);
	spares_keep(&spares, io, &chain);
	chain = copy_of(&spares, KIB(300), 'c');
	ck_assert_int_eq(chain_slices(&sent)->data[0], 'b');
	chain_clear(&sent);

	spares_keep(&spares, io, &chain);
	chain = copy_of(&spares, MIB(1), 'd');
	ck_assert_uint_eq(chain_slices(&chain)->buf->capacity, MIB(1));

	spares_keep(&spares, io, &chain);
	ck_assert_ptr_nonnull(spares.slots[0]);
	sim_run_for(sim, SECONDS(1));
	ck_assert_ptr_null(spares.slots[0]);
	sim_free(sim);
}
END_TEST

UNIT_MAIN(a_buffer_is_reused_only_if_it_fits_and_nobody_else_holds_it)
