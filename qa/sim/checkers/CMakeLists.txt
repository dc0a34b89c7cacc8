tenure_folder(checkers USES raft pg)
