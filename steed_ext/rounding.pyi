from steed_ext.rowwise import RowKernel

round_half_away: RowKernel
round_half_even: RowKernel
round_to_zero: RowKernel
round_down: RowKernel
round_up: RowKernel
to_decimal: RowKernel
