#include "common/msg/activity.h"

const struct stage_row stage_rows[STAGE_COUNT] = {
#define X(constant, ...) { __VA_ARGS__ },
	STAGES(X)
#undef X
};
