/*
 * Building compound operations. These calls return nothing, so a step that cannot be added leaves
 * its error in the operation. Reading and writing ones differ only in the steps on offer.
 */
#include "client/api/call.h"

enum {
	/* What a pair counts for beside its bytes, which also bounds their number. */
	PAIR_OVERHEAD_BYTES = 48
};

struct compound {
	struct operation operation;
	struct arena *arena; /* for keys and values */
	uint32_t capacity;
};

static void *create(enum result_style style)
{
	struct compound *op = calloc(1, sizeof(*op));

	if (op && (op->arena = arena_new())) {
		op->operation.style = style;
		return op;
	}
	free(op);
	return NULL;
}

static void release(struct compound *op)
{
	if (!op)
		return;
	chain_clear(&op->operation.data);
	free(op->operation.steps.items);
	free(op->operation.outputs);
	arena_free(op->arena);
	free(op);
}

static void refuse(struct compound *op, int error)
{
	if (!op->operation.error)
		op->operation.error = error;
}

static void *allocate(struct compound *op, size_t size)
{
	void *memory = arena_alloc(op->arena, size);

	if (!memory)
		refuse(op, -ENOMEM);
	return memory;
}

static bytes_t keep(struct compound *op, const char *input, size_t length)
{
	void *copy = operation_take(&op->operation, input, length) && length ? allocate(op, length)
									     : NULL;

	return copy ? bytes_copy(copy, bytes_of(input, length)) : (bytes_t){ 0 };
}

static bytes_t keep_text(struct compound *op, const char *text)
{
	return keep(op, text, text ? strlen(text) : 0);
}

/* Without `key_lengths` the keys are C strings. Without `lengths` there are no values. */
static pair_list_t keep_pairs(struct compound *op, const char *const *keys,
			      const size_t *key_lengths, const char *const *values,
			      const size_t *lengths, size_t count)
{
	size_t overhead = MIN(count, MAX_REQUEST_BYTES) * PAIR_OVERHEAD_BYTES;
	pair_t *pairs = operation_take(&op->operation, keys, overhead) && count
				? allocate(op, count * sizeof(*pairs))
				: NULL;

	for (size_t i = 0; pairs && i < count; i++) {
		pairs[i].key =
			key_lengths ? keep(op, keys[i], key_lengths[i]) : keep_text(op, keys[i]);
		if (lengths)
			pairs[i].value = keep(op, values ? values[i] : NULL, lengths[i]);
	}
	return (pair_list_t){ pairs, pairs ? (uint32_t)count : 0 };
}

static int grow(struct compound *op)
{
	struct operation *operation = &op->operation;
	uint32_t capacity = MAX(2 * op->capacity, 4);
	op_step_t *steps = reallocarray(operation->steps.items, capacity, sizeof(*steps));

	if (!steps)
		return -ENOMEM;
	operation->steps.items = steps;

	struct step_output *outputs = reallocarray(operation->outputs, capacity, sizeof(*outputs));

	if (!outputs)
		return -ENOMEM;
	operation->outputs = outputs;
	op->capacity = capacity;
	return 0;
}

static void add_with_output(struct compound *op, op_step_t step, struct step_output output)
{
	op_step_list_t *steps = &op->operation.steps;
	int err = steps->count == MAX_STEPS ? -E2BIG : steps->count == op->capacity ? grow(op) : 0;

	if (err) {
		refuse(op, err);
		return;
	}
	op->operation.outputs[steps->count] = output;
	steps->items[steps->count++] = step;
}

static void add(struct compound *op, op_step_t step)
{
	add_with_output(op, step, OUTPUT(0));
}

static void add_with_data(struct compound *op, op_step_t step, const char *data, size_t length,
			  int *result)
{
	if (operation_take(&op->operation, data, length)) {
		step.data_length = (uint32_t)length;
		refuse(op, chain_append_copy(&op->operation.data, data, length));
	}
	add_with_output(op, step, OUTPUT(.result = result));
}

static void add_with_iterator(struct compound *op, op_step_t step, void **iterator,
			      unsigned char *more, int *result)
{
	if (iterator && !(*iterator = calloc(1, sizeof(struct pair_iterator))))
		refuse(op, -ENOMEM);
	add_with_output(
		op, step,
		OUTPUT(.iterator = iterator ? *iterator : NULL, .more = more, .result = result));
}

static void set_flags(struct compound *op, int flags)
{
	op_step_list_t steps = op->operation.steps;

	if (!steps.count)
		return;
	steps.items[steps.count - 1].flags = (flags & LIBRADOS_OP_FLAG_EXCL ? STEP_EXCLUSIVE : 0) |
					     (flags & LIBRADOS_OP_FLAG_FAILOK ? STEP_MAY_FAIL : 0);
}

static int operate(const struct compound *op, struct destination to)
{
	return call_operation(to, &op->operation);
}

/* Writing operations */

rados_write_op_t rados_create_write_op(void)
{
	return create(RESULT_OF_WRITE);
}

void rados_release_write_op(rados_write_op_t op)
{
	release(op);
}

void rados_write_op_set_flags(rados_write_op_t op, int flags)
{
	set_flags(op, flags);
}

static bool asks_to_try(int flags)
{
	return flags & (LIBRADOS_OPERATION_FULL_TRY | LIBRADOS_OPERATION_FULL_FORCE);
}

int rados_write_op_operate2(rados_write_op_t op, rados_ioctx_t io, const char *object,
			    struct timespec *mtime, int flags)
{
	return operate(op, (struct destination){ .io = io,
						 .object = object,
						 .mtime = mtime,
						 .full_try = asks_to_try(flags) });
}

int rados_write_op_operate(rados_write_op_t op, rados_ioctx_t io, const char *object, time_t *mtime,
			   int flags)
{
	struct timespec exact = { .tv_sec = mtime ? *mtime : 0 };

	return rados_write_op_operate2(op, io, object, mtime ? &exact : NULL, flags);
}

int rados_aio_write_op_operate(rados_write_op_t op, rados_ioctx_t io, rados_completion_t completion,
			       const char *object, time_t *mtime, int flags)
{
	struct timespec exact = { .tv_sec = mtime ? *mtime : 0 };

	return operate(op, (struct destination){ io, object, true, completion,
						 mtime ? &exact : NULL, asks_to_try(flags) });
}

void rados_write_op_assert_exists(rados_write_op_t op)
{
	add(op, STEP(ASSERT_EXISTS));
}

void rados_write_op_assert_version(rados_write_op_t op, uint64_t version)
{
	add(op, STEP(ASSERT_VERSION, .offset = version));
}

void rados_write_op_cmpext(rados_write_op_t op, const char *data, size_t length, uint64_t offset,
			   int *result)
{
	add_with_data(op, STEP(COMPARE_EXTENT, .offset = offset), data, length, result);
}

void rados_write_op_cmpxattr(rados_write_op_t op, const char *name, uint8_t comparison,
			     const char *value, size_t length)
{
	bytes_t key = keep_text(op, name);

	add(op, STEP(COMPARE_XATTR, .comparison = comparison, .key = key,
		     .value = keep(op, value, length)));
}

void rados_write_op_omap_cmp2(rados_write_op_t op, const char *key, uint8_t comparison,
			      const char *value, size_t key_length, size_t length, int *result)
{
	op_step_t step =
		STEP(COMPARE_OMAP, .comparison = comparison, .key = keep(op, key, key_length));

	step.value = keep(op, value, length);
	add_with_output(op, step, OUTPUT(.result = result));
}

void rados_write_op_omap_cmp(rados_write_op_t op, const char *key, uint8_t comparison,
			     const char *value, size_t length, int *result)
{
	rados_write_op_omap_cmp2(op, key, comparison, value, key ? strlen(key) : 0, length, result);
}

void rados_write_op_create(rados_write_op_t op, int exclusive, const char *category UNUSED)
{
	add(op, STEP(CREATE, .flags = exclusive ? STEP_EXCLUSIVE : 0));
}

void rados_write_op_write(rados_write_op_t op, const char *data, size_t length, uint64_t offset)
{
	add_with_data(op, STEP(WRITE, .offset = offset), data, length, NULL);
}

void rados_write_op_write_full(rados_write_op_t op, const char *data, size_t length)
{
	add_with_data(op, STEP(WRITE_FULL), data, length, NULL);
}

void rados_write_op_writesame(rados_write_op_t op, const char *pattern, size_t pattern_length,
			      size_t length, uint64_t offset)
{
	add_with_data(op, STEP(WRITE_SAME, .offset = offset, .length = length), pattern,
		      pattern_length, NULL);
}

void rados_write_op_append(rados_write_op_t op, const char *data, size_t length)
{
	add_with_data(op, STEP(APPEND), data, length, NULL);
}

void rados_write_op_zero(rados_write_op_t op, uint64_t offset, uint64_t length)
{
	add(op, STEP(ZERO, .offset = offset, .length = length));
}

void rados_write_op_truncate(rados_write_op_t op, uint64_t size)
{
	add(op, STEP(TRUNCATE, .offset = size));
}

void rados_write_op_remove(rados_write_op_t op)
{
	add(op, STEP(REMOVE));
}

void rados_write_op_setxattr(rados_write_op_t op, const char *name, const char *value,
			     size_t length)
{
	bytes_t key = keep_text(op, name);

	add(op, STEP(SET_XATTR, .key = key, .value = keep(op, value, length)));
}

void rados_write_op_rmxattr(rados_write_op_t op, const char *name)
{
	add(op, STEP(REMOVE_XATTR, .key = keep_text(op, name)));
}

void rados_write_op_omap_set2(rados_write_op_t op, const char *const *keys,
			      const char *const *values, const size_t *key_lengths,
			      const size_t *lengths, size_t count)
{
	add(op, STEP(OMAP_SET, .pairs = keep_pairs(op, keys, key_lengths, values, lengths, count)));
}

void rados_write_op_omap_set(rados_write_op_t op, const char *const *keys,
			     const char *const *values, const size_t *lengths, size_t count)
{
	rados_write_op_omap_set2(op, keys, values, NULL, lengths, count);
}

void rados_write_op_omap_rm_keys2(rados_write_op_t op, const char *const *keys,
				  const size_t *key_lengths, size_t count)
{
	add(op,
	    STEP(OMAP_REMOVE_KEYS, .pairs = keep_pairs(op, keys, key_lengths, NULL, NULL, count)));
}

void rados_write_op_omap_rm_keys(rados_write_op_t op, const char *const *keys, size_t count)
{
	rados_write_op_omap_rm_keys2(op, keys, NULL, count);
}

void rados_write_op_omap_rm_range2(rados_write_op_t op, const char *first, size_t first_length,
				   const char *end, size_t end_length)
{
	bytes_t key = keep(op, first, first_length);

	add(op, STEP(OMAP_REMOVE_RANGE, .key = key, .value = keep(op, end, end_length)));
}

void rados_write_op_omap_clear(rados_write_op_t op)
{
	add(op, STEP(OMAP_CLEAR));
}

/* Reading operations */

rados_read_op_t rados_create_read_op(void)
{
	return create(RESULT_OF_READ);
}

void rados_release_read_op(rados_read_op_t op)
{
	release(op);
}

void rados_read_op_set_flags(rados_read_op_t op, int flags)
{
	set_flags(op, flags);
}

int rados_read_op_operate(rados_read_op_t op, rados_ioctx_t io, const char *object,
			  int flags UNUSED)
{
	return operate(op, (struct destination){ .io = io, .object = object });
}

int rados_aio_read_op_operate(rados_read_op_t op, rados_ioctx_t io, rados_completion_t completion,
			      const char *object, int flags UNUSED)
{
	return operate(op, ASYNC);
}

void rados_read_op_assert_exists(rados_read_op_t op)
{
	rados_write_op_assert_exists(op);
}

void rados_read_op_assert_version(rados_read_op_t op, uint64_t version)
{
	rados_write_op_assert_version(op, version);
}

void rados_read_op_cmpext(rados_read_op_t op, const char *data, size_t length, uint64_t offset,
			  int *result)
{
	rados_write_op_cmpext(op, data, length, offset, result);
}

void rados_read_op_cmpxattr(rados_read_op_t op, const char *name, uint8_t comparison,
			    const char *value, size_t length)
{
	rados_write_op_cmpxattr(op, name, comparison, value, length);
}

void rados_read_op_omap_cmp(rados_read_op_t op, const char *key, uint8_t comparison,
			    const char *value, size_t length, int *result)
{
	rados_write_op_omap_cmp(op, key, comparison, value, length, result);
}

void rados_read_op_omap_cmp2(rados_read_op_t op, const char *key, uint8_t comparison,
			     const char *value, size_t key_length, size_t length, int *result)
{
	rados_write_op_omap_cmp2(op, key, comparison, value, key_length, length, result);
}

void rados_read_op_read(rados_read_op_t op, uint64_t offset, size_t length, char *buffer,
			size_t *bytes_read, int *result)
{
	if (length && !buffer)
		refuse(op, -EINVAL);
	add_with_output(
		op, read_step(offset, length),
		OUTPUT(.buffer = buffer, .room = length, .length = bytes_read, .result = result));
}

void rados_read_op_stat(rados_read_op_t op, uint64_t *size, time_t *mtime, int *result)
{
	add_with_output(op, STEP(STAT), OUTPUT(.size = size, .mtime = mtime, .result = result));
}

void rados_read_op_getxattrs(rados_read_op_t op, rados_xattrs_iter_t *iterator, int *result)
{
	add_with_iterator(op, STEP(GET_XATTRS), iterator, NULL, result);
}

void rados_read_op_omap_get_vals2(rados_read_op_t op, const char *after, const char *prefix,
				  uint64_t most, rados_omap_iter_t *iterator, unsigned char *more,
				  int *result)
{
	op_step_t step = STEP(OMAP_GET_VALUES, .length = most, .key = keep_text(op, after));

	step.value = keep_text(op, prefix);
	add_with_iterator(op, step, iterator, more, result);
}

void rados_read_op_omap_get_vals(rados_read_op_t op, const char *after, const char *prefix,
				 uint64_t most, rados_omap_iter_t *iterator, int *result)
{
	rados_read_op_omap_get_vals2(op, after, prefix, most, iterator, NULL, result);
}

void rados_read_op_omap_get_keys2(rados_read_op_t op, const char *after, uint64_t most,
				  rados_omap_iter_t *iterator, unsigned char *more, int *result)
{
	add_with_iterator(op, STEP(OMAP_GET_KEYS, .length = most, .key = keep_text(op, after)),
			  iterator, more, result);
}

void rados_read_op_omap_get_keys(rados_read_op_t op, const char *after, uint64_t most,
				 rados_omap_iter_t *iterator, int *result)
{
	rados_read_op_omap_get_keys2(op, after, most, iterator, NULL, result);
}

void rados_read_op_omap_get_vals_by_keys2(rados_read_op_t op, const char *const *keys, size_t count,
					  const size_t *key_lengths, rados_omap_iter_t *iterator,
					  int *result)
{
	pair_list_t pairs = keep_pairs(op, keys, key_lengths, NULL, NULL, count);

	add_with_iterator(op, STEP(OMAP_GET_BY_KEYS, .pairs = pairs), iterator, NULL, result);
}

void rados_read_op_omap_get_vals_by_keys(rados_read_op_t op, const char *const *keys, size_t count,
					 rados_omap_iter_t *iterator, int *result)
{
	rados_read_op_omap_get_vals_by_keys2(op, keys, count, NULL, iterator, result);
}

/* Checksums, hints and methods */

void rados_read_op_checksum(rados_read_op_t op, rados_checksum_type_t type, const char *seed,
			    size_t seed_length, uint64_t offset, size_t length, size_t chunk_size,
			    char *digests, size_t room, int *result)
{
	struct checksum_arguments *arguments = allocate(op, sizeof(*arguments));

	if (room && !digests)
		refuse(op, -EINVAL);
	if (arguments)
		add_with_output(op,
				checksum_step(arguments, type, seed, seed_length, offset, length,
					      chunk_size),
				OUTPUT(.buffer = digests, .room = room, .result = result));
}

void rados_write_op_set_alloc_hint2(rados_write_op_t op, uint64_t object_size UNUSED,
				    uint64_t write_size UNUSED, uint32_t flags UNUSED)
{
	add(op, STEP(CREATE));
}

void rados_write_op_set_alloc_hint(rados_write_op_t op, uint64_t object_size, uint64_t write_size)
{
	rados_write_op_set_alloc_hint2(op, object_size, write_size, 0);
}

static void add_method(struct compound *op, const char *class, const char *method,
		       const char *input, size_t length, struct step_output output)
{
	pair_list_t call = keep_pairs(op, &method, NULL, &input, &length, 1);

	if (output.room && !output.buffer)
		refuse(op, -EINVAL);
	if (call.count)
		add_with_output(op, method_step(keep_text(op, class), call.items), output);
}

void rados_write_op_exec(rados_write_op_t op, const char *class, const char *method,
			 const char *input, size_t length, int *result)
{
	add_method(op, class, method, input, length, OUTPUT(.result = result));
}

void rados_read_op_exec(rados_read_op_t op, const char *class, const char *method,
			const char *input, size_t length, char **output, size_t *output_length,
			int *result)
{
	add_method(op, class, method, input, length,
		   OUTPUT(.new_buffer = output, .length = output_length, .result = result));
}

void rados_read_op_exec_user_buf(rados_read_op_t op, const char *class, const char *method,
				 const char *input, size_t length, char *output, size_t room,
				 size_t *output_length, int *result)
{
	add_method(
		op, class, method, input, length,
		OUTPUT(.buffer = output, .room = room, .length = output_length, .result = result));
}
