"""Under regtrack's lazy probe, torch picks the vector ISA that its full list gives."""

import torch
from torch._inductor import cpu_vec_isa

picked = cpu_vec_isa.pick_vec_isa()
valid = cpu_vec_isa.valid_vec_isa_list()
assert type(valid) is list
assert picked is [*valid, cpu_vec_isa.invalid_vec_isa][0]
for isa in valid:
    with torch._inductor.config.patch({"cpp.simdlen": isa.bit_width()}):
        assert cpu_vec_isa.pick_vec_isa().bit_width() == isa.bit_width()
