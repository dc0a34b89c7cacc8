/* The plain calls, each an operation of one step that borrows the caller's memory. */
#include "client/api/call.h"

static int call_step(struct destination to, op_step_t step, struct step_output output)
{
	struct operation operation = { .steps = { &step, 1 }, .outputs = &output };

	if (output.room && !output.buffer)
		operation.error = -EINVAL;
	return call_operation(to, &operation);
}

static int call_with_data(struct destination to, op_step_t step, const char *data, size_t length)
{
	struct operation operation = { .steps = { &step, 1 },
				       .outputs = &(struct step_output){ 0 } };

	if (operation_take(&operation, data, length)) {
		step.data_length = (uint32_t)length;
		operation.error = chain_append(
			&operation.data, (struct slice){ NULL, (uint8_t *)data, step.data_length });
	}
	return call_operation(to, &operation);
}

static int call_on_xattr(struct destination to, enum step_code code, const char *name,
			 const char *value, size_t length, struct step_output output)
{
	op_step_t step = { .code = code };
	struct operation operation = { .steps = { &step, 1 }, .outputs = &output };

	if (!name || (output.room && !output.buffer))
		operation.error = -EINVAL;
	else if (operation_take(&operation, name, strlen(name)) &&
		 operation_take(&operation, value, length))
		step = (op_step_t){ .code = code,
				    .key = bytes_of_string(name),
				    .value = bytes_of(value, length) };
	return call_operation(to, &operation);
}

/* Data */

int rados_write(rados_ioctx_t io, const char *object, const char *data, size_t length,
		uint64_t offset)
{
	return call_with_data(SYNC, STEP(WRITE, .offset = offset), data, length);
}

int rados_aio_write(rados_ioctx_t io, const char *object, rados_completion_t completion,
		    const char *data, size_t length, uint64_t offset)
{
	return call_with_data(ASYNC, STEP(WRITE, .offset = offset), data, length);
}

int rados_write_full(rados_ioctx_t io, const char *object, const char *data, size_t length)
{
	return call_with_data(SYNC, STEP(WRITE_FULL), data, length);
}

int rados_aio_write_full(rados_ioctx_t io, const char *object, rados_completion_t completion,
			 const char *data, size_t length)
{
	return call_with_data(ASYNC, STEP(WRITE_FULL), data, length);
}

int rados_writesame(rados_ioctx_t io, const char *object, const char *pattern,
		    size_t pattern_length, size_t length, uint64_t offset)
{
	return call_with_data(SYNC, STEP(WRITE_SAME, .offset = offset, .length = length), pattern,
			      pattern_length);
}

int rados_aio_writesame(rados_ioctx_t io, const char *object, rados_completion_t completion,
			const char *pattern, size_t pattern_length, size_t length, uint64_t offset)
{
	return call_with_data(ASYNC, STEP(WRITE_SAME, .offset = offset, .length = length), pattern,
			      pattern_length);
}

int rados_append(rados_ioctx_t io, const char *object, const char *data, size_t length)
{
	return call_with_data(SYNC, STEP(APPEND), data, length);
}

int rados_aio_append(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *data, size_t length)
{
	return call_with_data(ASYNC, STEP(APPEND), data, length);
}

int rados_cmpext(rados_ioctx_t io, const char *object, const char *data, size_t length,
		 uint64_t offset)
{
	return call_with_data(SYNC, STEP(COMPARE_EXTENT, .offset = offset), data, length);
}

int rados_aio_cmpext(rados_ioctx_t io, const char *object, rados_completion_t completion,
		     const char *data, size_t length, uint64_t offset)
{
	return call_with_data(ASYNC, STEP(COMPARE_EXTENT, .offset = offset), data, length);
}

int rados_read(rados_ioctx_t io, const char *object, char *buffer, size_t length, uint64_t offset)
{
	return call_step(SYNC, read_step(offset, length), OUTPUT(.buffer = buffer, .room = length));
}

int rados_aio_read(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   char *buffer, size_t length, uint64_t offset)
{
	return call_step(ASYNC, read_step(offset, length),
			 OUTPUT(.buffer = buffer, .room = length));
}

/* Whole objects */

int rados_trunc(rados_ioctx_t io, const char *object, uint64_t size)
{
	return call_step(SYNC, STEP(TRUNCATE, .offset = size), OUTPUT(0));
}

int rados_remove(rados_ioctx_t io, const char *object)
{
	return call_step(SYNC, STEP(REMOVE), OUTPUT(0));
}

int rados_aio_remove(rados_ioctx_t io, const char *object, rados_completion_t completion)
{
	return call_step(ASYNC, STEP(REMOVE), OUTPUT(0));
}

int rados_stat(rados_ioctx_t io, const char *object, uint64_t *size, time_t *mtime)
{
	return call_step(SYNC, STEP(STAT), OUTPUT(.size = size, .mtime = mtime));
}

int rados_aio_stat(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   uint64_t *size, time_t *mtime)
{
	return call_step(ASYNC, STEP(STAT), OUTPUT(.size = size, .mtime = mtime));
}

/* Extended attributes */

int rados_setxattr(rados_ioctx_t io, const char *object, const char *name, const char *value,
		   size_t length)
{
	return call_on_xattr(SYNC, STEP_SET_XATTR, name, value, length, OUTPUT(0));
}

int rados_aio_setxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		       const char *name, const char *value, size_t length)
{
	return call_on_xattr(ASYNC, STEP_SET_XATTR, name, value, length, OUTPUT(0));
}

int rados_rmxattr(rados_ioctx_t io, const char *object, const char *name)
{
	return call_on_xattr(SYNC, STEP_REMOVE_XATTR, name, NULL, 0, OUTPUT(0));
}

int rados_aio_rmxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		      const char *name)
{
	return call_on_xattr(ASYNC, STEP_REMOVE_XATTR, name, NULL, 0, OUTPUT(0));
}

int rados_getxattr(rados_ioctx_t io, const char *object, const char *name, char *value, size_t room)
{
	return call_on_xattr(SYNC, STEP_GET_XATTR, name, NULL, 0,
			     OUTPUT(.buffer = value, .room = room));
}

int rados_aio_getxattr(rados_ioctx_t io, const char *object, rados_completion_t completion,
		       const char *name, char *value, size_t room)
{
	return call_on_xattr(ASYNC, STEP_GET_XATTR, name, NULL, 0,
			     OUTPUT(.buffer = value, .room = room));
}

int rados_getxattrs(rados_ioctx_t io, const char *object, rados_xattrs_iter_t *iterator)
{
	return call_step(SYNC, STEP(GET_XATTRS), OUTPUT(.new_iterator = iterator));
}

int rados_aio_getxattrs(rados_ioctx_t io, const char *object, rados_completion_t completion,
			rados_xattrs_iter_t *iterator)
{
	return call_step(ASYNC, STEP(GET_XATTRS), OUTPUT(.new_iterator = iterator));
}

/* Checksums, hints and methods */

int rados_checksum(rados_ioctx_t io, const char *object, rados_checksum_type_t type,
		   const char *seed, size_t seed_length, size_t length, uint64_t offset,
		   size_t chunk_size, char *digests, size_t room)
{
	struct checksum_arguments arguments;
	int result = call_step(
		SYNC,
		checksum_step(&arguments, type, seed, seed_length, offset, length, chunk_size),
		OUTPUT(.buffer = digests, .room = room));

	return MIN(result, 0);
}

int rados_set_alloc_hint2(rados_ioctx_t io, const char *object, uint64_t object_size UNUSED,
			  uint64_t write_size UNUSED, uint32_t flags UNUSED)
{
	return call_step(SYNC, STEP(CREATE), OUTPUT(0));
}

int rados_set_alloc_hint(rados_ioctx_t io, const char *object, uint64_t object_size,
			 uint64_t write_size)
{
	return rados_set_alloc_hint2(io, object, object_size, write_size, 0);
}

int call_method(struct destination to, const char *class, const char *method, const char *input,
		size_t length, struct step_output output)
{
	pair_t call = { bytes_of_string(method), bytes_of(input, length) };
	op_step_t step = method_step(bytes_of_string(class), &call);
	struct operation operation = { .steps = { &step, 1 }, .outputs = &output };

	if (output.room && !output.buffer)
		operation.error = -EINVAL;
	if (!operation_take(&operation, input, length))
		call.value = (bytes_t){ 0 };
	return call_operation(to, &operation);
}

int rados_exec(rados_ioctx_t io, const char *object, const char *class, const char *method,
	       const char *input, size_t length, char *output, size_t room)
{
	return call_method(SYNC, class, method, input, length,
			   OUTPUT(.buffer = output, .room = room));
}

int rados_aio_exec(rados_ioctx_t io, const char *object, rados_completion_t completion,
		   const char *class, const char *method, const char *input, size_t length,
		   char *output, size_t room)
{
	return call_method(ASYNC, class, method, input, length,
			   OUTPUT(.buffer = output, .room = room));
}
