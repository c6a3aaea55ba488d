/* The SPU program, embedded from the build folder. */
__asm__(".section .rodata\n"
        ".balign 128\n"
        ".globl pw_spu_program\n"
        ".hidden pw_spu_program\n"
        "pw_spu_program:\n"
        ".incbin \"prewhiten-spu.elf\"\n"
        ".previous\n");
