/*
 * Whole objects to and from memory, asynchronously.
 *
 * A download is one request, so it holds one version. So is an upload, up to MAX_REQUEST_BYTES.
 * A larger one takes two, and in between the object carries an xattr that makes downloads refuse
 * it.
 */
#pragma once

#include "client/cli/command.h"

/* Starts zeroed but for `call` and `name`. It must stay in place until it has finished. */
struct transfer {
	const struct invocation *call;
	const char *name;
	char *data;
	size_t size; /* of the data; before a download has finished, of the room for it */
	uint64_t object_size;
	int result;
	bool wants_survey, has_more_than_data; /* of a download: does it have xattrs or an omap? */
	bool first_part_stored;

	rados_completion_t completion;
	rados_write_op_t write;
	rados_read_op_t read;
	rados_xattrs_iter_t xattrs;
	rados_omap_iter_t omap;
	size_t bytes_read;
};

/* Sends `data`, which the transfer owns. */
void upload_start(struct transfer *transfer);
/* Gives -EOVERFLOW, with `object_size` set, if the object is larger than `room`. */
void download_start(struct transfer *transfer, size_t room);
/* Waits, and returns `result`. */
int transfer_finish(struct transfer *transfer);
/* Fetches an object of any size, and waits for it. */
int download_whole(struct transfer *transfer);
/* Says why a transfer failed, and returns an exit status. */
int transfer_fail(const struct transfer *transfer, const char *verb);
