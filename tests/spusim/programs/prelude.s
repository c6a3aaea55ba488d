# What every test program starts with. Its macros may overwrite $120 to $127.
	.set	PUT, 0x20
	.set	GET, 0x40
	.set	NONE, 0
	.set	ANY, 1
	.set	ALL, 2

	.macro	write channel, value
	ila	$120, \value
	wrch	\channel, $120
	.endm

	# `host` is an offset from argp, which must not carry into its high word.
	.macro	dma command, local, host, size, tag=0
	write	$ch16, \local
	wrch	$ch17, $4
	rotqbyi	$121, $4, 4
	ila	$122, \host
	a	$121, $121, $122
	wrch	$ch18, $121
	write	$ch19, \size
	write	$ch20, \tag
	write	$ch21, \command
	.endm

	# Leaves the tags that are complete in $127.
	.macro	wait tags=1, mode=ALL
	write	$ch22, \tags
	write	$ch23, \mode
	rdch	$127, $ch24
	.endm

	.macro	exit
	stop	0x2000
	.endm

	# The linker puts this last, so `data_end` is the end of the loaded segments.
	.section .bss
	.balign	128
buffer:	.space	0x10000
data_end:

	.text
