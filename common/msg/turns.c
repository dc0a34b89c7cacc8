/*
 * Shares out the processor. In a turn of the loop, each kind of traffic may do so much work in each
 * direction, however many connections it has. Those that have more to do wait in its line, which is
 * given as much again. So turns stay short, leases are renewed on time, and no kind starves
 * another.
 */
#include "common/msg/connection.h"

static struct line *line_of(struct connection *connection, enum direction direction)
{
	return &connection->messenger->lines[connection->traffic][direction];
}

void turn_wait(struct connection *connection, enum direction direction)
{
	struct messenger *messenger = connection->messenger;
	struct place *place = &connection->places[direction];

	if (place->line)
		return;
	*place = (struct place){ .connection = connection,
				 .line = line_of(connection, direction),
				 .round = messenger->round };
	TAILQ_INSERT_TAIL(&place->line->places, place, link);
	if (!messenger->serve_lines.armed)
		io_timer_start(messenger->config.io, &messenger->serve_lines, 0);
}

static void leave(struct place *place)
{
	if (place->line)
		TAILQ_REMOVE(&place->line->places, place, link);
	place->line = NULL;
}

void turn_cancel(struct connection *connection)
{
	for (int direction = 0; direction < DIRECTIONS; direction++)
		leave(&connection->places[direction]);
}

bool turn_begin(struct connection *connection, enum direction direction)
{
	struct line *line = line_of(connection, direction);

	if (line->turn != connection_io(connection)->turns) {
		line->turn = connection_io(connection)->turns;
		line->work = 0;
	}
	if (line->work >= TURN_BYTES)
		turn_wait(connection, direction);
	return !connection->places[direction].line;
}

void turn_end(struct connection *connection, enum direction direction, struct effort effort)
{
	line_of(connection, direction)->work +=
		effort.bytes + effort.frames * (TURN_BYTES / TURN_FRAMES);
}

/* Whoever joins during a round waits for the next. */
static void serve_line(struct messenger *messenger, struct line *line, enum direction direction)
{
	struct place *place;

	line->work = 0;
	while ((place = TAILQ_FIRST(&line->places)) && place->round != messenger->round &&
	       line->work < TURN_BYTES) {
		leave(place);
		connection_move(place->connection, direction);
	}
	line->work = 0;
	if (place && !messenger->serve_lines.armed)
		io_timer_start(messenger->config.io, &messenger->serve_lines, 0);
}

static void serve_lines(struct io_timer *timer)
{
	struct messenger *messenger = container_of(timer, struct messenger, serve_lines);

	messenger->round++;
	for (int traffic = 0; traffic < TRAFFICS; traffic++)
		for (int direction = 0; direction < DIRECTIONS; direction++)
			serve_line(messenger, &messenger->lines[traffic][direction], direction);
}

void turns_init(struct messenger *messenger)
{
	messenger->serve_lines.fire = serve_lines;
	for (int traffic = 0; traffic < TRAFFICS; traffic++)
		for (int direction = 0; direction < DIRECTIONS; direction++)
			TAILQ_INIT(&messenger->lines[traffic][direction].places);
}
