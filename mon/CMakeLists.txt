tenure_folder(mon USES raft map)
