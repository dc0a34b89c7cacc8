tenure_folder(recovery USES ops)
