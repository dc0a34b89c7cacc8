tenure_folder(map USES msg)
