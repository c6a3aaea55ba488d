# Programs that break one rule each, and would otherwise exit with 0.
	.macro	program name
	exit
	.globl	\name
\name:
	.endm

program unknown_opcode
	.long	0x00800000
program powerxcell_opcode
	.long	0x78600000	# dfceq, which a PS3 lacks
program jump_into_zeros
	bra	buffer
program unknown_channel_read
	rdch	$10, $ch28
program unknown_channel_write
	wrch	$ch29, $10
program unknown_channel_count
	rchcnt	$10, $ch5

program misaligned_local
	dma	GET, buffer+8, 0, 16
	wait
program misaligned_host
	dma	PUT, buffer, 8, 16
	wait
program misaligned_alike
	dma	GET, buffer+8, 8, 16
	wait
program ragged_size
	dma	GET, buffer, 0, 24
	wait
program small_odd_size
	dma	GET, buffer, 0, 12
	wait
program small_unnatural
	dma	GET, buffer+4, 4, 8
	wait
program small_unequal_offsets
	dma	GET, buffer+4, 8, 4
	wait
program oversized
	dma	GET, buffer, 0, 16384+16
	wait
program large_tag
	dma	GET, buffer, 0, 16, 32
	wait
program beyond_local_store
	dma	PUT, 0x3fff0, 0, 32
	wait
program null_host_address
	il	$4, 0
	dma	GET, buffer, 0, 16
	wait
program unknown_command
	dma	0x44, buffer, 0, 16
	wait

program load_during_get
	dma	GET, buffer, 0, 128
	lqa	$10, buffer+112
	wait
program store_during_get
	dma	GET, buffer, 0, 128
	stqa	$10, buffer
	wait
program store_during_put
	dma	PUT, buffer, 0, 128
	stqa	$10, buffer+112
	wait
program jump_during_get
	dma	GET, buffer, 0, 128
	bra	buffer
program load_after_waiting_for_another_tag
	dma	GET, buffer, 0, 128, 1
	wait	1<<2
	lqa	$10, buffer
	wait	1<<1
program load_after_waiting_for_either_tag
	dma	GET, buffer, 0, 16384, 1
	dma	GET, buffer+16384, 0, 16384, 2
	wait	6, ANY
	lqa	$10, buffer+16384
	wait	6
program store_after_waiting_for_one_of_two_puts
	dma	PUT, buffer, 0, 128, 1
	dma	PUT, buffer, 128, 128, 2
	wait	1<<1
	stqa	$10, buffer
	wait	1<<2
program get_during_get
	dma	GET, buffer, 0, 128
	dma	GET, buffer+112, 128, 128
	wait
program put_during_get
	dma	GET, buffer, 0, 128
	dma	PUT, buffer+112, 128, 128
	wait
program get_during_put
	dma	PUT, buffer, 0, 128
	dma	GET, buffer+112, 128, 128
	wait
program get_what_a_put_is_writing
	dma	PUT, buffer, 0, 128
	dma	GET, buffer+128, 112, 128
	wait
program put_what_a_get_is_reading
	dma	GET, buffer, 0, 128
	dma	PUT, buffer+128, 112, 128
	wait
program exit_during_put
	dma	PUT, buffer, 0, 128
program never_waits
	il	$10, 4097
1:	dma	GET, buffer, 0, 0
	ai	$10, $10, -1
	brnz	$10, 1b
	wait

program status_without_request
	rdch	$10, $ch24
program wait_for_any_of_no_tags
	wait	0, ANY
program unknown_wait_mode
	wait	1, 3

program store_over_code
	stqr	$10, store_over_code
program get_over_code
	dma	GET, 0, 0, 16384
	wait

program endless_recursion
	stqd	$1, -64($1)
	ai	$1, $1, -64
	brsl	$0, endless_recursion
program red_zone_in_the_data
	ila	$1, data_end+2000-16
program frame_larger_than_the_local_store
	ilhu	$10, 5
	sf	$1, $10, $1

	exit
