"""`cuda-sim`: a GPU made of host memory, the CPU's operators and an evaluator of Triton's IR."""
