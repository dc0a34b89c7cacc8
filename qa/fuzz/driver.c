/* Joins a target to libFuzzer. `PROGRAM --seeds FOLDER` writes its seeds instead of fuzzing. */
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/codec_access.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "qa/fuzz/fuzz.h"

static const char *seed_folder;

bytes_t fuzz_encode(const struct codec *codec, const void *value)
{
	struct builder encoded = { 0 };

	INVARIANT(!codec_encode(codec, value, &encoded));
	return builder_bytes(&encoded);
}

static void fill(const struct codec *codec, char *value, struct arena *arena)
{
	if (codec->kind == CODEC_KIND_LIST) {
		struct any_list list = { must(arena_alloc(arena, codec->item->size)), 1 };

		fill(codec->item, list.items, arena);
		store_list(value, list);
	}
	for (uint32_t i = 0; i < codec->field_count; i++)
		fill(codec->fields[i].codec, value + codec->fields[i].offset, arena);
}

void *fuzz_full_value(const struct codec *codec, struct arena *arena)
{
	void *value = must(arena_alloc(arena, codec->size));

	fill(codec, value, arena);
	return value;
}

void fuzz_add_seed(const void *input)
{
	static unsigned count;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/seed-%u", seed_folder, count++);
	INVARIANT(!file_replace(path, fuzz_encode(fuzz_input_codec, input), NULL));
}

/* Lines are still put together, and only then dropped. */
static void drop_line(enum log_level level UNUSED, const char *line UNUSED)
{
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	json_object_seed(1);
	log_threshold = LOG_LEVEL_INFO;
	log_sink = drop_line;
	if (*argc != 3 || strcmp((*argv)[1], "--seeds") != 0)
		return 0;
	seed_folder = (*argv)[2];
	fuzz_make_seeds();
	_exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena *arena = must(arena_new());
	void *input = must(arena_alloc(arena, fuzz_input_codec->size));

	if (!codec_decode(fuzz_input_codec, bytes_of(data, size), arena, input))
		fuzz_run(input);
	arena_free(arena);
	return 0;
}
