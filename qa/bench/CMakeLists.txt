cluster_program(opbench)
