/* Between the model's tags and the bytes of real requests and replies. */
#pragma once

#include "common/base/buf.h"
#include "qa/sim/checkers/model.h"

/* How many real bytes an object has for each cell, and for each xattr or omap value. */
struct object_shape {
	uint32_t salt;			  /* tells its bytes from another object's */
	uint32_t cell_bytes, value_bytes; /* at least 2 */
};

/* The steps and what they point to come from the arena. Their data is appended to `data`. */
op_step_list_t translate_request(const struct object_shape *shape,
				 const struct model_request *request, struct arena *arena,
				 struct chain *data);
void translate_reply(const struct object_shape *shape, const struct model_request *request,
		     const osd_op_reply_t *reply, const struct chain *data,
		     struct model_answer *answer);
