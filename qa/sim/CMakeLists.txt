tenure_folder(sim USES io)
