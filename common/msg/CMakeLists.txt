tenure_folder(msg USES io)
