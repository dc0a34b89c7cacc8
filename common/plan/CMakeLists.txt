tenure_folder(plan USES base m)
# Vectorised loops for the networks, and no fused arithmetic, which would differ between machines.
target_compile_options(plan PRIVATE -O3 -ffp-contract=off)
