tenure_folder(checkers USES raft)
