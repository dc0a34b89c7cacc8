tenure_folder(dump_stream USES base)
