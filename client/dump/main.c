/* `tenure pool dump` for a pool of Ceph's: the same code, on Ceph's library. */
#include <stdio.h>

#include "client/dump/dump.h"
#include "common/base/log.h"

static int dump(rados_t cluster, char **operands, struct dump_totals *totals, struct error *error)
{
	rados_ioctx_t io;
	int err = rados_conf_read_file(cluster, operands[0]);

	if (err)
		return error_set_errno(error, err, "cannot read '%s'", operands[0]);
	if ((err = rados_connect(cluster)))
		return error_set_errno(error, err, "cannot connect");
	if ((err = rados_ioctx_create(cluster, operands[1], &io)))
		return error_set_errno(error, err, "cannot open the pool '%s'", operands[1]);
	err = dump_pool(io, operands[2], totals, error);
	rados_ioctx_destroy(io);
	return err;
}

int main(int argc, char **argv)
{
	struct dump_totals totals = { 0 };
	struct error error;
	char safe[4 * sizeof(error.text)];
	rados_t cluster;

	if (argc != 4 && argc != 5) {
		fprintf(stderr,
			"Usage: tenure-dump-ceph CEPH_CONF POOL FILE|- [CLIENT_ID]\n"
			"Writes a pool of a Ceph cluster as `tenure pool restore` reads it.\n");
		return 2;
	}

	int err = rados_create(&cluster, argv[4]);

	if (err) {
		error_set_errno(&error, err, "cannot make a client");
	} else {
		err = dump(cluster, argv + 1, &totals, &error);
		rados_shutdown(cluster);
	}
	if (err)
		fprintf(stderr, "tenure-dump-ceph: %s\n",
			escape_text(safe, sizeof(safe), error.text, strlen(error.text)));
	else
		dump_print_totals("Dumped", &totals);
	return err != 0;
}
