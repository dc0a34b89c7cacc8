#include "client/cli/transfer.h"

#include "client/cli/files.h"
#include "client/cli/output.h"
#include "client/cli/session.h"
#include "common/base/object_key.h"
#include "common/dump/stream.h"

enum {
	/* Leaves room in the request for the xattr. */
	FIRST_PART_BYTES = MAX_REQUEST_BYTES - 4096
};

static int upload_first_part(const struct transfer *transfer, const char *mark)
{
	rados_write_op_t op = must(rados_create_write_op());
	int err;

	rados_write_op_write_full(op, transfer->data, FIRST_PART_BYTES);
	rados_write_op_setxattr(op, UNFINISHED_XATTR, mark, strlen(mark));
	err = rados_write_op_operate(op, transfer->call->pool, transfer->name, NULL, 0);
	rados_release_write_op(op);
	return err;
}

static int add_upload_steps(struct transfer *transfer)
{
	rados_write_op_t op = transfer->write;
	char mark[48];
	int err;

	if (transfer->size <= FIRST_PART_BYTES) {
		rados_write_op_write_full(op, transfer->data, transfer->size);
	} else {
		snprintf(mark, sizeof(mark), "%" PRIu64 ".%" PRIu64,
			 rados_get_instance_id(transfer->call->cluster), clock_ns());
		err = upload_first_part(transfer, mark);
		if (err)
			return err;
		transfer->first_part_stored = true;
		rados_write_op_cmpxattr(op, UNFINISHED_XATTR, LIBRADOS_CMPXATTR_OP_EQ, mark,
					strlen(mark));
		rados_write_op_write(op, transfer->data + FIRST_PART_BYTES,
				     transfer->size - FIRST_PART_BYTES, FIRST_PART_BYTES);
	}
	rados_write_op_rmxattr(op, UNFINISHED_XATTR);
	rados_write_op_set_flags(op, LIBRADOS_OP_FLAG_FAILOK);
	return 0;
}

void upload_start(struct transfer *transfer)
{
	int err;

	transfer->write = must(rados_create_write_op());
	err = add_upload_steps(transfer);
	if (!err)
		err = rados_aio_create_completion2(NULL, NULL, &transfer->completion);
	if (!err)
		err = rados_aio_write_op_operate(transfer->write, transfer->call->pool,
						 transfer->completion, transfer->name, NULL, 0);
	transfer->result = err;
}

void download_start(struct transfer *transfer, size_t room)
{
	rados_read_op_t op = transfer->read = must(rados_create_read_op());
	int err;

	free(transfer->data);
	transfer->data = file_buffer(room);
	transfer->size = room;
	/* An xattr that is absent compares as empty. */
	rados_read_op_cmpxattr(op, UNFINISHED_XATTR, LIBRADOS_CMPXATTR_OP_EQ, "", 0);
	if (transfer->wants_survey) {
		rados_read_op_getxattrs(op, &transfer->xattrs, NULL);
		rados_read_op_omap_get_keys2(op, "", 1, &transfer->omap, NULL, NULL);
	}
	rados_read_op_stat(op, &transfer->object_size, NULL, NULL);
	rados_read_op_read(op, 0, room, transfer->data, &transfer->bytes_read, NULL);
	err = rados_aio_create_completion2(NULL, NULL, &transfer->completion);
	if (!err)
		err = rados_aio_read_op_operate(op, transfer->call->pool, transfer->completion,
						transfer->name, 0);
	transfer->result = err;
}

static void end_survey(struct transfer *transfer)
{
	const char *xattr = NULL;

	rados_getxattrs_next(transfer->xattrs, &xattr, NULL, NULL);
	transfer->has_more_than_data = xattr || rados_omap_iter_size(transfer->omap);
	rados_getxattrs_end(transfer->xattrs);
	rados_omap_get_end(transfer->omap);
	transfer->xattrs = transfer->omap = NULL;
}

int transfer_finish(struct transfer *transfer)
{
	if (!transfer->result) {
		rados_aio_wait_for_complete(transfer->completion);
		transfer->result = MIN(rados_aio_get_return_value(transfer->completion), 0);
	}
	if (transfer->read && !transfer->result) {
		transfer->size = transfer->bytes_read;
		if (transfer->bytes_read < transfer->object_size)
			transfer->result = -EOVERFLOW;
	}
	if (transfer->xattrs)
		end_survey(transfer);
	if (transfer->completion)
		rados_aio_release(transfer->completion);
	if (transfer->write)
		rados_release_write_op(transfer->write);
	if (transfer->read)
		rados_release_read_op(transfer->read);
	transfer->completion = transfer->write = transfer->read = NULL;
	return transfer->result;
}

int download_whole(struct transfer *transfer)
{
	/* The pages that the object does not fill are never touched. */
	download_start(transfer, MAX_OBJECT_BYTES);
	return transfer_finish(transfer);
}

int transfer_fail(const struct transfer *transfer, const char *verb)
{
	struct error room;

	if (!transfer->name[0])
		return fail("an object's name cannot be empty");
	if (transfer->result == -ECANCELED)
		return fail("cannot %s '%s': another upload of it is under way or was cut short; "
			    "put it again",
			    verb, transfer->name);
	return fail("cannot %s '%s': %s%s", verb, transfer->name,
		    session_explain(transfer->result, &room),
		    transfer->first_part_stored ? "; its old contents are gone, and it may hold "
						  "only the first part of the new"
						: "");
}
