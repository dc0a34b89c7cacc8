#include "client/api/operation.h"

#include "client/rados/librados.h"
#include "common/base/object_key.h"
#include "common/msg/methods.h"

/* Limits */

bool operation_take(struct operation *operation, const void *input, size_t length)
{
	if (!operation->error && length > MAX_REQUEST_BYTES - operation->bytes)
		operation->error = -EMSGSIZE;
	if (!operation->error && length && !input)
		operation->error = -EINVAL;
	if (!operation->error)
		operation->bytes += length;
	return !operation->error;
}

static int check_extent(uint64_t offset, uint64_t length)
{
	return offset > MAX_OBJECT_BYTES || length > MAX_OBJECT_BYTES - offset ? -EFBIG : 0;
}

static int check_step(const op_step_t *step)
{
	switch (step->code) {
	case STEP_WRITE:
		return check_extent(step->offset, step->data_length);
	case STEP_WRITE_SAME:
		return check_extent(step->offset, step->length);
	case STEP_SET_XATTR:
		return step->key.length > MAX_XATTR_NAME_BYTES ? -ENAMETOOLONG : 0;
	case STEP_OMAP_SET:
		FOR_EACH(pair, step->pairs)
			if (pair->key.length > MAX_OMAP_KEY_BYTES)
				return -ENAMETOOLONG;
		return 0;
	default:
		return 0;
	}
}

int operation_check(const struct operation *operation)
{
	int err = operation->error;

	FOR_EACH(step, operation->steps)
		if (!err && !(step->flags & STEP_MAY_FAIL))
			err = check_step(step);
	return err;
}

op_step_t read_step(uint64_t offset, size_t length)
{
	return (op_step_t){ .code = STEP_READ,
			    .offset = offset,
			    .length = MIN(MAX(length, 1), MAX_OBJECT_BYTES) };
}

op_step_t checksum_step(struct checksum_arguments *arguments, unsigned type, const char *seed,
			size_t seed_length, uint64_t offset, size_t length, size_t chunk_size)
{
	bytes_t used = bytes_of(seed, seed ? MIN(seed_length, sizeof(arguments->seed)) : 0);

	arguments->type_and_chunk_size[0] = htole64(type);
	arguments->type_and_chunk_size[1] = htole64(chunk_size);
	return STEP(CHECKSUM, .offset = offset, .length = length,
		    .key = bytes_copy(&arguments->seed, used),
		    .value = bytes_of(arguments->type_and_chunk_size,
				      sizeof(arguments->type_and_chunk_size)));
}

op_step_t method_step(bytes_t class, pair_t *call)
{
	bool writes = method_writes(method_find(class, call->key));

	return (op_step_t){ .code = writes ? STEP_CALL_WRITING : STEP_CALL,
			    .key = class,
			    .pairs = { call, 1 } };
}

/* Iterators */

static bytes_t copy_with_nul(uint8_t **at, bytes_t bytes)
{
	bytes_t copy = bytes_copy(*at, bytes);

	*at += copy.length;
	*(*at)++ = '\0';
	return copy;
}

int pair_iterator_fill(struct pair_iterator *iterator, pair_list_t pairs)
{
	size_t size = pairs.count * sizeof(pair_t);

	FOR_EACH(pair, pairs)
		size += (size_t)pair->key.length + pair->value.length + 2;

	pair_t *copies = malloc(size + 1);

	if (!copies)
		return -ENOMEM;

	uint8_t *at = (uint8_t *)(copies + pairs.count);

	for (uint32_t i = 0; i < pairs.count; i++) {
		copies[i].key = copy_with_nul(&at, pairs.items[i].key);
		copies[i].value = copy_with_nul(&at, pairs.items[i].value);
	}
	free(iterator->pairs.items);
	*iterator = (struct pair_iterator){ { copies, pairs.count }, 0 };
	return 0;
}

#define SET(pointer, value)                   \
	do {                                  \
		if (pointer)                  \
			*(pointer) = (value); \
	} while (0)

int rados_omap_get_next2(rados_omap_iter_t iterator, char **key, char **value, size_t *key_length,
			 size_t *length)
{
	struct pair_iterator *pairs = iterator;

	if (!pairs)
		return -EINVAL;

	pair_t pair = pairs->next < pairs->pairs.count ? pairs->pairs.items[pairs->next++]
						       : (pair_t){ 0 };

	SET(key, (char *)pair.key.data);
	SET(value, (char *)pair.value.data);
	SET(key_length, pair.key.length);
	SET(length, pair.value.length);
	return 0;
}

int rados_omap_get_next(rados_omap_iter_t iterator, char **key, char **value, size_t *length)
{
	return rados_omap_get_next2(iterator, key, value, NULL, length);
}

unsigned int rados_omap_iter_size(rados_omap_iter_t iterator)
{
	return iterator ? ((struct pair_iterator *)iterator)->pairs.count : 0;
}

void rados_omap_get_end(rados_omap_iter_t iterator)
{
	if (iterator)
		free(((struct pair_iterator *)iterator)->pairs.items);
	free(iterator);
}

int rados_getxattrs_next(rados_xattrs_iter_t iterator, const char **name, const char **value,
			 size_t *length)
{
	return rados_omap_get_next(iterator, (char **)name, (char **)value, length);
}

void rados_getxattrs_end(rados_xattrs_iter_t iterator)
{
	rados_omap_get_end(iterator);
}

/* Results. Each of these returns a length or an error. */

static int deliver_data(const struct step_output *output, const struct chain *data, size_t offset,
			size_t length)
{
	if (length > output->room)
		return -ERANGE;
	/* Large data has landed there already. */
	if (length && chain_slices(data)->data != (uint8_t *)output->buffer)
		chain_copy_out(data, offset, length, output->buffer);
	SET(output->length, length);
	return (int)length;
}

static int deliver_value(const struct step_output *output, pair_list_t pairs)
{
	if (pairs.count != 1)
		return -EBADMSG;

	bytes_t value = pairs.items->value;
	char *to = output->buffer;

	if (!output->new_buffer && value.length > output->room)
		return -ERANGE;
	if (output->new_buffer && value.length && !(to = malloc(value.length)))
		return -ENOMEM;
	SET(output->new_buffer, to);
	SET(output->length, value.length);
	return (int)bytes_copy(to, value).length;
}

static int deliver_new_iterator(void **to, pair_list_t pairs)
{
	struct pair_iterator *iterator = calloc(1, sizeof(*iterator));

	if (!iterator || pair_iterator_fill(iterator, pairs)) {
		free(iterator);
		return -ENOMEM;
	}
	*to = iterator;
	return 0;
}

static int deliver_step(enum step_code code, const struct step_output *output,
			const step_result_t *result, const struct chain *data, size_t offset)
{
	if (result->result < 0)
		return result->result;
	if (code == STEP_READ)
		return deliver_data(output, data, offset, result->data_length);
	if (code == STEP_GET_XATTR || code == STEP_CHECKSUM || code == STEP_CALL)
		return deliver_value(output, result->pairs);
	if (output->new_iterator)
		return deliver_new_iterator(output->new_iterator, result->pairs);
	SET(output->size, result->size);
	SET(output->mtime, (time_t)(result->mtime_ns / SECONDS(1)));
	SET(output->more, result->more);
	return output->iterator ? pair_iterator_fill(output->iterator, result->pairs) : 0;
}

/* As in librados, a step that never ran reports success, unless it had an answer to decode. */
static int result_without_output(const struct operation *operation, uint32_t index,
				 const osd_op_reply_t *reply)
{
	switch (operation->steps.items[index].code) {
	case STEP_STAT:
	case STEP_GET_XATTRS:
	case STEP_OMAP_GET_VALUES:
	case STEP_OMAP_GET_KEYS:
	case STEP_OMAP_GET_BY_KEYS:
		return -EIO;
	case STEP_COMPARE_EXTENT:
	case STEP_COMPARE_OMAP:
	case STEP_CALL:
	case STEP_CALL_WRITING:
		/* A read of an absent object fails before its first step. */
		if (operation->style == RESULT_OF_READ && reply->result == -ENOENT &&
		    !reply->steps.count)
			return 0;
		return index == reply->failed_step ? MIN(reply->result, 0) : 0;
	default:
		return 0;
	}
}

static bool is_consistent(const struct operation *operation, const osd_op_reply_t *reply,
			  const struct chain *data)
{
	uint64_t length = 0;
	bool writes = false;

	FOR_EACH(step, operation->steps)
		writes |= step_writes(step->code);
	FOR_EACH(result, reply->steps)
		length += result->data_length;
	return length <= data->length && reply->steps.count <= operation->steps.count &&
	       (writes || reply->result < 0 || reply->steps.count == operation->steps.count);
}

int operation_deliver(const struct operation *operation, const osd_op_reply_t *reply,
		      const struct chain *data)
{
	size_t offset = 0;
	int result = 0;

	if (!is_consistent(operation, reply, data))
		return operation_deliver(operation, &(osd_op_reply_t){ .result = -EBADMSG },
					 &(struct chain){ 0 });
	for (uint32_t i = 0; i < operation->steps.count; i++) {
		const struct step_output *output = &operation->outputs[i];
		enum step_code code = operation->steps.items[i].code;

		SET(output->length, 0);
		SET(output->more, 0);
		SET(output->new_buffer, NULL);
		if (i < reply->steps.count && operation->style == RESULT_OF_WRITE) {
			result = reply->steps.items[i].result;
		} else if (i < reply->steps.count) {
			result = deliver_step(code, output, &reply->steps.items[i], data, offset);
			offset += reply->steps.items[i].data_length;
		} else {
			result = result_without_output(operation, i, reply);
		}
		SET(output->result, MIN(result, 0));
	}
	if (reply->result < 0 || operation->style == RESULT_OF_READ)
		return reply->result;
	return operation->style == RESULT_OF_STEP ? result : 0;
}
