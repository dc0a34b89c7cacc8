tenure_folder(raft USES msg)
