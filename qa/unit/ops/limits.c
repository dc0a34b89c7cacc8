#include "common/base/object_key.h"
#include "osd/ops/steps.h"
#include "qa/unit/unit.h"

START_TEST(reads_past_the_limit_are_refused_before_any_of_them_starts)
{
	op_step_t steps[6] = { 0 };
	struct step_state states[ARRAY_SIZE(steps)] = { 0 };
	osd_op_t op = { .steps = { steps, ARRAY_SIZE(steps) } };
	struct execution execution = { .op = &op,
				       .states = states,
				       .before = {
					       .loaded = true, .exists = true, .size = MIB(32) } };

	for (uint32_t i = 0; i < ARRAY_SIZE(steps); i++)
		ck_assert_int_eq(steps_plan(&execution, i), i < 4);
	ck_assert_uint_eq(execution.planned_bytes, MAX_OBJECT_BYTES);
	steps_run(&execution, false);
	ck_assert_int_eq(execution.reply.result, -EMSGSIZE);
	ck_assert_uint_eq(execution.reply.failed_step, 4);
	execution_free(&execution);
}
END_TEST

START_TEST(empty_pairs_count_towards_the_size_of_a_request)
{
	pair_list_t pairs = { .count = MAX_REQUEST_BYTES / sizeof(pair_t) };
	op_step_t step = { .code = STEP_OMAP_SET };
	osd_op_t op = { .steps = { &step, 1 } };

	pairs.items = calloc(pairs.count + 1, sizeof(pair_t));
	step.pairs = pairs;
	ck_assert_int_eq(steps_classify(&op, 0), REQUEST_WRITE);
	step.pairs.count++;
	ck_assert_int_eq(steps_classify(&op, 0), -EMSGSIZE);
	free(pairs.items);
}
END_TEST

UNIT_MAIN(reads_past_the_limit_are_refused_before_any_of_them_starts,
	  empty_pairs_count_towards_the_size_of_a_request)
