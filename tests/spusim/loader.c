/* Loads a big-endian ELF32 executable. */
#include <elf.h>
#include <stddef.h>
#include <string.h>

#include "spu.h"

#define FIELD(bytes, type, member)                                                                 \
    read_big_endian((bytes) + offsetof(type, member), sizeof((type *)0)->member)

static bool is_spu_executable(const uint8_t *image) {
    return memcmp(image, ELFMAG, SELFMAG) == 0 && image[EI_CLASS] == ELFCLASS32 &&
           image[EI_DATA] == ELFDATA2MSB && image[EI_OSABI] == ELFOSABI_NONE &&
           FIELD(image, Elf32_Ehdr, e_type) == ET_EXEC &&
           FIELD(image, Elf32_Ehdr, e_machine) == EM_SPU &&
           FIELD(image, Elf32_Ehdr, e_shnum) > 0; /* libspe2 reads the sections' names */
}

/* The local store starts as zeros, which supplies the part that is not in the file. */
static bool load_segment(spu_state *spu, const uint8_t *image, const uint8_t *header) {
    const uint32_t address = FIELD(header, Elf32_Phdr, p_vaddr);
    const uint32_t stored = FIELD(header, Elf32_Phdr, p_filesz);
    const uint64_t size = FIELD(header, Elf32_Phdr, p_memsz);
    if (stored > size || address + size > LOCAL_STORE_BYTES) return false;
    memcpy((uint8_t *)spu->local_store + address, image + FIELD(header, Elf32_Phdr, p_offset),
           stored);
    spu->data_end = (uint32_t)later(spu->data_end, address + size);
    return true;
}

bool load_program(spu_state *spu, const uint8_t *image) {
    if (!is_spu_executable(image)) return false;
    const uint8_t *header = image + FIELD(image, Elf32_Ehdr, e_phoff);
    for (uint32_t i = 0; i < FIELD(image, Elf32_Ehdr, e_phnum); i++, header += sizeof(Elf32_Phdr))
        if (FIELD(header, Elf32_Phdr, p_type) == PT_LOAD && !load_segment(spu, image, header))
            return false;
    spu->entry = FIELD(image, Elf32_Ehdr, e_entry);
    return true;
}
