#include "qa/sim/stage/stage.h"

#define TEXT(literal) bytes_of(literal, sizeof(literal) - 1)

static void give_data(struct sample *sample)
{
	sample->data = TEXT("data");
	sample->step.data_length = sample->data.length;
}

static void give_method(struct sample *sample, const char *method)
{
	sample->step.key = TEXT("lock");
	sample->pair = (pair_t){ .key = bytes_of_string(method) };
}

void sample_request(struct sample *sample, enum step_code code, uint32_t pool, const char *nspace)
{
	struct object_name name = { .pool = pool,
				    .nspace = bytes_of_string(nspace),
				    .name = TEXT("o"),
				    .snap = SNAP_HEAD };

	sample->op = (osd_op_t){ .pg = { pool, 0 }, .steps = { &sample->step, 1 } };
	sample->pair = (pair_t){ TEXT("k"), TEXT("v") };
	sample->step = (op_step_t){ .code = code,
				    .comparison = COMPARE_EQ,
				    .length = 4,
				    .key = TEXT("k"),
				    .value = TEXT("v"),
				    .pairs = { &sample->pair, 1 } };
	sample->data = (bytes_t){ 0 };
	INVARIANT(!object_key_build(&name, sample->key, &sample->op.object));
	switch (code) {
	case STEP_COMPARE_EXTENT:
	case STEP_WRITE:
	case STEP_WRITE_FULL:
	case STEP_WRITE_SAME:
	case STEP_APPEND:
	case STEP_NOTIFY:
		give_data(sample);
		break;
	case STEP_CALL:
		give_method(sample, "list_locks");
		break;
	case STEP_CALL_WRITING:
		give_method(sample, "unlock");
		break;
	case STEP_ROLLBACK:
		sample->step.offset = 1;
		break;
	case STEP_PG_LIST:
		sample->step.key = (bytes_t){ 0 };
		sample->step.value = name.nspace;
		break;
	case STEP_PG_COMMAND:
		sample->step.value = TEXT("{\"prefix\":\"query\"}");
		break;
	default:
		break;
	}
}
