#include "osd/map_file.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/sealed.h"
#include "osd/daemon.h"

#define SAVE_EVERY_NS SECONDS(1)

static const struct sealed_kind history_kind = { "history of maps", 1, &mon_maps_codec };

struct map_file {
	struct io *io;
	struct osd *osd;
	char path[PATH_MAX];
	mon_maps_t *found;
	osdmap_t *newest;

	struct io_timer timer;
	struct io_work write;
	struct builder content;
	epoch_t saved, saving;
	int result, last_result;
	struct error error;
};

static int decode(struct map_file *file, bytes_t content, struct error *error)
{
	struct arena *arena = must(arena_new());
	mon_maps_t history;
	int err = sealed_decode(&history_kind, file->path, content, arena, &history, error);

	if (!err && osdmap_replay(&history, &file->newest))
		err = error_set(error, -EBADMSG, "%s holds maps that do not fit", file->path);
	if (!err) {
		file->found = must(codec_clone(&mon_maps_codec, &history));
		file->saved = history.newest;
	}
	arena_free(arena);
	return err;
}

int map_file_open(struct io *io, const char *folder, struct map_file **opened, struct error *error)
{
	struct map_file *file = NEW(struct map_file);
	struct builder content = { 0 };

	file->io = io;
	snprintf(file->path, sizeof(file->path), "%s/maps", folder);
	int err = file_read(file->path, GIB(1), &content, error);

	if (!err)
		err = decode(file, builder_bytes(&content), error);
	builder_free(&content);
	if (err == -EPROTONOSUPPORT) {
		free(file);
		return err;
	}
	if (err && err != -ENOENT)
		log_warn("%s; it will be written anew", error->text);
	*opened = file;
	return 0;
}

const osdmap_t *map_file_newest(const struct map_file *file)
{
	return file->newest;
}

/* Returns whether there is anything new. */
static bool prepare(struct map_file *file)
{
	const struct osd *osd = file->osd;

	if (!osd->caught_up || osd->service.map->epoch == file->saved)
		return false;
	mon_maps_t *history = maps_recall(osd);

	builder_free(&file->content);
	if (sealed_encode(&history_kind, history, &file->content))
		out_of_memory();
	file->saving = history->newest;
	free(history);
	return true;
}

static void write_content(struct io_work *work)
{
	struct map_file *file = container_of(work, struct map_file, write);

	file->result =
		file_replace_private(file->path, builder_bytes(&file->content), &file->error);
}

static void note_result(struct map_file *file)
{
	if (!file->result)
		file->saved = file->saving;
	else if (file->result != file->last_result)
		log_warn("%s", file->error.text);
	file->last_result = file->result;
	builder_free(&file->content);
}

static void written(struct io_work *work)
{
	struct map_file *file = container_of(work, struct map_file, write);

	note_result(file);
	io_timer_start(file->io, &file->timer, SAVE_EVERY_NS);
}

static void save(struct io_timer *timer)
{
	struct map_file *file = container_of(timer, struct map_file, timer);

	if (prepare(file))
		io_work(file->io, &file->write);
	else
		io_timer_start(file->io, timer, SAVE_EVERY_NS / 4);
}

void map_file_follow(struct map_file *file, struct osd *osd)
{
	file->osd = osd;
	file->timer.fire = save;
	file->write = (struct io_work){ .run = write_content, .done = written };
	osd->maps.remembered = file->found;
	if (file->newest)
		mon_client_remember(osd->mon, file->newest);
	io_timer_start(file->io, &file->timer, SAVE_EVERY_NS / 4);
}

void map_file_close(struct map_file *file)
{
	io_timer_stop(file->io, &file->timer);
	if (file->osd && prepare(file)) {
		write_content(&file->write);
		note_result(file);
	}
	builder_free(&file->content);
	free(file->found);
	free(file->newest);
	free(file);
}
