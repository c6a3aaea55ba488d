/* The SPU program, embedded from the file that the build names in PW_SPU_ELF. */
__asm__(".section .rodata\n"
        ".balign 128\n"
        ".globl pw_spu_program\n"
        ".hidden pw_spu_program\n"
        "pw_spu_program:\n"
        ".incbin \"" PW_SPU_ELF "\"\n"
        ".previous\n");
