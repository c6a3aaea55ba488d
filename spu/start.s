# The entry point. The loader has zeroed the data, and main's arguments are already in place.
	.text
	.globl	_start
	.type	_start, @function
_start:
	# The ABI's first frame, chained to a null link at the top of the local store.
	il	$0, 0
	ila	$2, 0x3fff0
	ila	$1, 0x3ffd0
	stqd	$0, 0($2)
	stqd	$2, 0($1)
	brsl	$0, main
	# The host reads the stop code 0x2000 + n as exit(n).
	brnz	$3, 1f
	stop	0x2000
1:	stop	0x2001
